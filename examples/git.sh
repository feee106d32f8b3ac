#!/bin/sh
# Makes a second commit in a small repository.
#
#   git.sh setup [VALUE]   VALUE is for core.fsync, such as "all"
#   git.sh commit          prints a line once git has returned
#   git.sh check           the repository must be sound, and have the commit if that line was printed
set -e
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_NOSYSTEM=1

case $1 in
setup)
	git init --quiet --template= --initial-branch=main .
	git config user.name Example
	git config user.email example@example.org
	git config maintenance.auto false
	if [ -n "$2" ]; then git config core.fsync "$2"; fi
	echo draft > notes
	git add notes
	git commit --quiet --message=first
	echo final > notes
	;;
commit)
	git commit --quiet --all --message=second
	echo committed
	;;
check)
	git fsck --no-dangling 2>&1
	if read -r _ && [ "$(git log -1 --format=%s)" != second ]; then
		echo "git had returned, but the commit is gone"
		exit 1
	fi
	;;
*)
	echo "usage: $0 setup [VALUE] | commit | check" >&2
	exit 2
	;;
esac
