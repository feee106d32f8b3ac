#!/usr/bin/python3 -S
"""Adds an entry to a shelf that is kept by dbm.dumb, the back end which every Python has.

shelf.py setup   stores ten entries
shelf.py add     stores one more
shelf.py check   the first ten must be there
"""
import dbm.dumb
import shelve
import sys

OLD = {f"entry {n}": n * n for n in range(10)}


def setup(shelf):
    shelf.update(OLD)


def add(shelf):
    shelf["one more"] = 100


def check(shelf):
    lost = [key for key, value in OLD.items() if shelf.get(key) != value]
    if lost:
        sys.exit(f"{len(lost)} of the {len(OLD)} old entries are gone")


step = {"setup": setup, "add": add, "check": check}[sys.argv[1]]
with shelve.Shelf(dbm.dumb.open("shelf")) as opened:
    step(opened)
