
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
