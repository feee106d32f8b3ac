#!/bin/sh
# Commits three rows, and prints the number of each after its commit has returned.
# The argument is the value of PRAGMA synchronous.
exec sqlite3 -bail db <<END
PRAGMA synchronous = $1;
INSERT INTO t VALUES (1);
SELECT 1;
INSERT INTO t VALUES (2);
SELECT 2;
INSERT INTO t VALUES (3);
SELECT 3;
END
