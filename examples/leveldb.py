#!/usr/bin/python3
"""Opens a LevelDB database again, which replaces its log and its manifest, and adds a key. It needs python3-plyvel.

leveldb.py setup   stores the key "old"
leveldb.py put     stores the key "new" with sync, and then prints it
leveldb.py check   the database must open, and have "old" and each key that was printed
"""
import sys
from contextlib import closing

import plyvel


def setup():
    with closing(plyvel.DB("db", create_if_missing=True)) as db:
        db.put(b"old", b"value", sync=True)


def put():
    with closing(plyvel.DB("db")) as db:
        db.put(b"new", b"value", sync=True)
        print("new", flush=True)


def check():
    with closing(plyvel.DB("db")) as db:
        for key in ["old", *sys.stdin.read().split()]:
            if db.get(key.encode()) != b"value":
                sys.exit(f"the key {key} is gone")


{"setup": setup, "put": put, "check": check}[sys.argv[1]]()
