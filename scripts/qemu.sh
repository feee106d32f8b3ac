#!/usr/bin/env bash
# Unpacks the QEMU of one of Debian's suites, with its libraries, and prints a folder to put first in PATH.
# It needs no root and installs nothing. A suite that was unpacked before is not fetched again.
#   scripts/qemu.sh trixie-backports
set -euo pipefail

if [[ $# != 1 || ! $1 =~ ^[a-z][a-z-]*$ ]]; then
	echo "usage: $0 SUITE" >&2
	exit 2
fi
suite=$1
tools=${XDG_CACHE_HOME:-$HOME/.cache}/powercut-tools
root=$tools/qemu-$suite
public_mirror=http://deb.debian.org/debian # for a machine that has no Debian mirror of its own

# private_apt PROGRAM ARGUMENT... runs apt with package lists of its own, as if nothing were installed.
private_apt() {
	"$1" -qq -o "Dir::State::lists=$scratch/lists" -o Dir::State::status=/dev/null -o "Dir::Cache=$scratch" \
		-o "APT::Sandbox::User=$(id -un)" -o Debug::NoLocking=1 -c "$scratch/apt.conf" "${@:2}"
}

# The hooks that are cleared would work on the machine's state.
write_settings() {
	cat >"$scratch/apt.conf" <<-'END'
		#clear APT::Update::Pre-Invoke;
		#clear APT::Update::Post-Invoke;
		#clear APT::Update::Post-Invoke-Success;
		Acquire::Languages "none";
		Acquire::IndexTargets::deb::DEP-11::DefaultEnabled "false";
	END
}

# machine_mirror prints the address of the Debian mirror in the machine's apt sources, if there is one.
machine_mirror() {
	private_apt apt-get update >/dev/null 2>&1 || true # a broken source need not be Debian's
	# shellcheck disable=SC2016 # the variable is apt's
	private_apt apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' | sed -n 1p
}

download() {
	local mirror=${POWERCUT_MIRROR:-$(machine_mirror)} name
	mirror=${mirror:-$public_mirror}
	for name in "${suite%-backports}" "$suite"; do
		echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $name main"
	done | uniq >"$scratch/sources.list"
	local sources=(-o "Dir::Etc::sourcelist=$scratch/sources.list" -o Dir::Etc::sourceparts=/dev/null)
	private_apt apt-get "${sources[@]}" -o APT::Update::Error-Mode=any update
	private_apt apt-get "${sources[@]}" install -y --download-only --no-install-recommends -t "$suite" qemu-system-x86
}

# write_wrapper makes a program that starts QEMU with the suite's own C library and firmware.
write_wrapper() {
	mkdir "$scratch/root/wrapper"
	cat >"$scratch/root/wrapper/qemu-system-x86_64" <<-'END'
		#!/bin/sh
		root=${0%/*}/..
		lib=$root/usr/lib/x86_64-linux-gnu
		QEMU_MODULE_DIR=$lib/qemu exec "$lib/ld-linux-x86-64.so.2" --library-path "$lib" \
		  "$root/usr/bin/qemu-system-x86_64" -L "$root/usr/share/qemu" -L "$root/usr/share/seabios" "$@"
	END
	chmod +x "$scratch/root/wrapper/qemu-system-x86_64"
}

if [[ ! -e $root ]]; then
	echo "qemu: fetching the QEMU of $suite into $root" >&2
	mkdir -p "$tools"
	scratch=$(mktemp -d "$tools/scratch-XXXXXX")
	trap 'rm -rf "$scratch"' EXIT
	mkdir -p "$scratch"/{lists/partial,archives/partial,root/usr/lib}
	ln -s usr/lib "$scratch/root/lib" # Debian 12 still has libraries in both
	write_settings
	download >&2
	for deb in "$scratch"/archives/*.deb; do
		dpkg-deb --fsys-tarfile "$deb" | tar --extract --keep-directory-symlink --directory "$scratch/root"
	done
	write_wrapper
	mv --no-target-directory "$scratch/root" "$root"
fi
echo "$root/wrapper"
