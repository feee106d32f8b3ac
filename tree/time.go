package tree

import (
	"cmp"
	"time"
)

// Time is a timestamp of an inode. It has a wider range than a count of nanoseconds.
type Time struct{ Seconds, Nanoseconds int64 }

// Compare is negative if t is before other, and positive if it is after.
func (t Time) Compare(other Time) int {
	return cmp.Or(cmp.Compare(t.Seconds, other.Seconds), cmp.Compare(t.Nanoseconds, other.Nanoseconds))
}

// String spells the time as stat(1) does in UTC.
func (t Time) String() string {
	return time.Unix(t.Seconds, t.Nanoseconds).UTC().Format("2006-01-02 15:04:05.000000000")
}
