#!/bin/sh
# Sorts a file so that a power failure leaves the old version or the new one.
set -e
sort "$1" -o "$1.new"
sync "$1.new" # with a name, this is fsync
mv "$1.new" "$1"
sync .
