#!/bin/sh
# Passes if the database is sound and has each row whose number is on standard input.
rows=0
while read -r n; do
	rows=$n
done
found=$(sqlite3 db 'PRAGMA integrity_check' "SELECT count(*) || ' rows' FROM t WHERE n <= $rows")
[ "$found" = "ok
$rows rows" ] && exit
echo "$rows commits were acknowledged, and sqlite3 finds:" $found
exit 1
