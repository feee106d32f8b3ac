#!/bin/sh
# Replaces a file by write, fsync and rename, and says so. That is atomic, but not durable until the folder is fsynced.
#
#   rename.sh setup
#   rename.sh save [durably]   with "durably", it fsyncs the folder before it prints
#   rename.sh check            the file must be whole, and the new one if the line was printed
set -e

case $1 in
setup)
	echo old > settings
	;;
save)
	echo new > settings.tmp
	sync settings.tmp
	mv settings.tmp settings
	if [ "$2" = durably ]; then sync .; fi
	echo saved
	;;
check)
	found=$(cat settings)
	echo "the settings are \"$found\""
	case $(cat):$found in
	:old | :new | saved:new) ;;
	*) exit 1 ;;
	esac
	;;
*)
	echo "usage: $0 setup | save [durably] | check" >&2
	exit 2
	;;
esac
