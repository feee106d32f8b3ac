#!/usr/bin/env bash
# Builds OpenZFS for a guest kernel and leaves it in OUT/zfs, a spec that brings its modules and programs.
# Packages are only downloaded and unpacked: nothing is installed or loaded on this machine, and no root is needed.
set -euo pipefail

out=$(realpath -m "${1:?usage: zfs.sh OUT}")
work=$out/.build
root=$work/root
keyring=/usr/share/keyrings/debian-archive-keyring.gpg

apt() {
	local program=$1
	shift
	"$program" -q -o Dir::Etc::SourceList="$work/sources.list" -o Dir::Etc::SourceParts=/dev/null \
		-o Dir::State::Lists="$work/lists" -o Dir::State::Status=/dev/null -o Dir::Cache="$work" \
		-o Acquire::Languages=none "$@"
}

# logged NAME COMMAND... keeps a long step's output, and shows its end if it fails.
logged() {
	local log=$work/$1.log
	echo "zfs: $1, into $log"
	shift
	"$@" >"$log" 2>&1 || { tail -n 30 "$log" >&2 && return 1; }
}

rm -rf "$work"
mkdir -p "$work/lists/partial" "$work/debs"
cat >"$work/sources.list" <<END
deb [signed-by=$keyring] http://deb.debian.org/debian bookworm main contrib
deb [signed-by=$keyring] http://deb.debian.org/debian-security bookworm-security main contrib
END
logged update apt apt-get update

# Debian 12 has OpenZFS 2.1, which builds for kernels up to 6.2.
abi=$(apt apt-cache pkgnames linux-headers-6.1.0- | sed -n 's/^linux-headers-\(6\.1\.0-[0-9]*\)-amd64$/\1/p' | sort -V | tail -n 1)
cd "$work/debs"
logged download apt apt-get download "linux-headers-$abi-amd64" "linux-headers-$abi-common" linux-kbuild-6.1 \
	zfs-dkms zfsutils-linux libzfs4linux libnvpair3linux libuutil3linux libtirpc3
for deb in *.deb; do
	dpkg-deb --extract "$deb" "$root"
done

headers=$root/usr/src/linux-headers-$abi
echo "include $headers-common/Makefile" >"$headers-amd64/Makefile"
cd "$root"/usr/src/zfs-*
jobs=${JOBS:-$(nproc)}
KCFLAGS=-g0 TEST_JOBS=$jobs logged configure ./configure --with-config=kernel \
	--with-linux="$headers-common" --with-linux-obj="$headers-amd64"
logged build make -C module -j "$jobs" KCFLAGS='-g0 -O1' CONFIG_DEBUG_INFO_BTF_MODULES=

spec=$out/zfs
rm -rf "$spec"
mkdir -p "$spec"/{bin,lib,modules}
find module -name '*.ko' -exec cp -t "$spec/modules" {} +
cp "$root"/sbin/{zpool,zfs} "$spec/bin"
cp -P "$root"/lib/x86_64-linux-gnu/*.so.* "$spec/lib"
echo 'extends = "zfs"' >"$spec/spec.toml"
echo "linux-image-$abi-amd64-unsigned" >"$out/kernel"
cd "$out"
rm -rf "$work"
echo "zfs: done. Use --fs zfs --specs $out --kernel $(cat kernel)"
