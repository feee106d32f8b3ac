#!/bin/sh
# Upgrades a package of one file, in a root folder on the disk.
#
#   dpkg.sh setup     builds two versions and installs the first
#   dpkg.sh upgrade   installs the second
set -e
export PATH="$PATH:/usr/sbin:/sbin"

build() {
	mkdir -p /tmp/package/DEBIAN
	printf '%s\n' 'Package: demo' "Version: $1" 'Architecture: all' 'Maintainer: Example <example@example.org>' \
		'Description: one file' > /tmp/package/DEBIAN/control
	seq "${1}000" > /tmp/package/data
	dpkg-deb -Znone --build /tmp/package "demo-$1.deb"
}

# A container's dpkg.cfg often has force-unsafe-io, which turns off the fsyncs.
install() {
	dpkg --root="$PWD/root" --log=/dev/null --refuse-unsafe-io --install "demo-$1.deb" > /dev/null
}

case $1 in
setup)
	mkdir -p root/var/lib/dpkg
	build 1
	build 2
	install 1
	;;
upgrade)
	install 2
	;;
*)
	echo "usage: $0 setup | upgrade" >&2
	exit 2
	;;
esac
