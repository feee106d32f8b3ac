
@ close_handle
# Closes the descriptor in the variable $1, if it has one.
close_handle()
{
	local fd=${!1}

	[ -n "$fd" ] && exec {fd}>&-
	unset $1
}

@ open_handle
# Opens $2, and keeps the descriptor in the variable $1.
open_handle()
{
	local fd

	if [ -d "$2" ]; then
		exec {fd}<"$2" || return
	else
		exec {fd}<>"$2" || return
	fi
	close_handle $1
	printf -v $1 %d $fd
}

@ open_tmpfile
# The same for an O_TMPFILE in the directory $2, which bash takes from xfs_io.
open_tmpfile()
{
	local file pid

	coproc { exec $XFS_IO_PROG -T -m 0644 "$2"; }
	pid=$COPROC_PID
	while [ -z "$file" ] && kill -0 $pid; do
		sleep 0.1
		file=$(find /proc/$pid/fd -name '[3-9]' -lname '*/#* (deleted)')
	done
	[ -n "$file" ] || return
	open_handle $1 $file
	echo quit >&${COPROC[1]}
	wait $pid
}

@ to_hex
to_hex()
{
	od -An -v -tx1 | tr -d ' \n'
}

@ holds_only
# Succeeds if a range of a file has no bytes but those given: FILE OFFSET LENGTH BYTES.
holds_only()
{
	found=$(dd if="$1" iflag=skip_bytes,count_bytes skip=$2 count=$3 status=none |
		tr -d "$4" | head -c 16 | to_hex)
	[ -z "$found" ]
}

@ are_distinct
# Succeeds unless two paths are names of one inode.
are_distinct()
{
	exists "$1" && exists "$2" || return 0
	found="one inode under both names"
	[ "$(stat -c %d:%i "$1")" != "$(stat -c %d:%i "$2")" ]
}
