#!/bin/sh
# Raises a counter in Redis, before and after a rewrite of its append-only file. It needs redis-server.
#
#   redis.sh setup          stores the counter as 0
#   redis.sh count POLICY   prints each value that Redis acknowledges; POLICY is for appendfsync: always or no
#   redis.sh check          Redis must start, and have at least the last value printed
set -e

ask() {
	redis-cli -s /tmp/redis.socket "$@"
}

serve() {
	redis-server --dir . --appendonly yes --appendfsync "$1" --save '' \
		--port 0 --unixsocket /tmp/redis.socket --logfile /tmp/redis.log &
	until ask ping 2> /dev/null | grep -q PONG; do
		if ! kill -0 $! 2> /dev/null; then
			echo "Redis does not start:"
			tail -n 2 /tmp/redis.log
			exit 1
		fi
		sleep 0.1
	done
}

stop() {
	ask shutdown
	wait
}

case $1 in
setup)
	serve always
	ask set counter 0
	stop
	;;
count)
	serve "$2"
	ask incr counter
	ask bgrewriteaof > /dev/null
	while ask info persistence | grep -q aof_rewrite_in_progress:1; do
		sleep 0.1
	done
	ask incr counter
	stop
	;;
check)
	printed=$(tail -n 1)
	serve no
	stored=$(ask get counter)
	echo "Redis had acknowledged ${printed:=0}, and has ${stored:-nothing}"
	[ "${stored:--1}" -ge "$printed" ]
	;;
*)
	echo "usage: $0 setup | count POLICY | check" >&2
	exit 2
	;;
esac
