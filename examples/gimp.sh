#!/bin/sh
# Saves a picture with GIMP, with no display.
#
#   gimp.sh setup    creates picture.xcf
#   gimp.sh resize   opens it, changes its size and saves it
set -e

# A first start runs every plug-in once, which takes too long under emulation. Only the interpreter is needed.
mkdir -p /tmp/gimp/plug-ins /tmp/gimp/data/scripts
ln -sf /usr/share/gimp/2.0/scripts/script-fu.init /tmp/gimp/data/scripts/
ln -sf /usr/lib/gimp/2.0/plug-ins/script-fu/script-fu /tmp/gimp/plug-ins/
export HOME=/tmp/gimp GIMP2_PLUGINDIR=/tmp/gimp GIMP2_DATADIR=/tmp/gimp/data

# GIMP numbers its pictures from 1, and their layers from 2.
save() {
	gimp-console --no-data --no-fonts --batch "$1" \
		--batch '(gimp-xcf-save 0 1 2 "picture.xcf" "picture.xcf")' --batch '(gimp-quit 0)'
}

case $1 in
setup)
	save '(gimp-image-insert-layer 1 (car (gimp-layer-new (car (gimp-image-new 64 64 0)) 64 64 0 "layer" 100 0)) 0 0)'
	;;
resize)
	save '(gimp-image-scale (car (gimp-xcf-load 0 "picture.xcf" "picture.xcf")) 32 32)'
	;;
*)
	echo "usage: $0 setup | resize" >&2
	exit 2
	;;
esac
