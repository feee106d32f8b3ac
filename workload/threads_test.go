package workload

import (
	"slices"
	"strings"
	"testing"
)

func lines(text string) string { return strings.ReplaceAll(text, ";", "\n") }

func TestThreadsAreReadAndSpelled(t *testing.T) {
	ops := mustParse(t, lines("hold WRITE 2;&fsync a;& ? sync;wait;hold flush;? repeat 2 & creat f%d;sync"))
	want := lines("hold write 2;& fsync a;? & sync;wait;hold flush;? & creat f1;? & creat f2;sync;")
	if got := (&Workload{Ops: ops}).String(); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got, want := Windows(ops), []Window{{0, 3}, {4, 7}}; !slices.Equal(got, want) {
		t.Errorf("the windows are %v, want %v", got, want)
	}
	plain := &Workload{Ops: Sequential(ops)}
	if got := plain.String(); plain.Threaded() || got != lines("fsync a;? sync;? creat f1;? creat f2;sync;") {
		t.Errorf("in sequence it is %q", got)
	}
}

func TestBadWindowsAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"&":                           "must follow the &",
		"fsync a &":                   `put the "&" before it`,
		"& wait":                      "wait cannot run in a thread",
		"& remount":                   "remount cannot run in a thread",
		"& sync;open @f a":            `open cannot overlap the thread or hold of line 1; put a "wait"`,
		"hold write;freeze":           "freeze cannot overlap",
		"freeze;& fsync a":            "frozen, since line 1",
		"hold write;hold flush":       "one request at a time",
		"& sync;wait;crash":           "both threads or holds (line 1) and crash (line 3)",
		"hold read":                   "not one of [write flush]",
		"hold write 0":                "counted from 1",
		"repeat 4 & sync":             "limit of 3 threads",
		"& sync;repeat 8 creat f%d":   "limit of 8 operations",
		"& sync;wait;& sync;close @f": "line 3",
	} {
		if _, err := Parse("a.pcw", []byte(lines(text)), nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want an error with %q", text, err, want)
		}
	}
}

func TestOnlyAppendsThatMayOverlapAreFilled(t *testing.T) {
	ops := FillAppends(mustParse(t, lines("append a 1;hold write;append a 1;& append a 1;append a 1 7;wait;append a 1")))
	want := lines("append a 1;hold write;append a 1;& append a 1 0x95;append a 1 0x07;wait;append a 1;")
	if got := (&Workload{Ops: ops}).String(); got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
