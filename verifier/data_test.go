package verifier_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/verifier"
)

func TestOldContentsOfTheDisk(t *testing.T) {
	const (
		exposed = "foreign-data: a file holds the disk's old contents"
		lost    = "lost-data: data that was made durable is lost"
	)
	for _, c := range []struct {
		system, operations string
		from               int // the first byte of foo's first block that is old
		want               string
	}{
		{"ext4", "write foo 0 4k", 0, "bug " + exposed},
		{"ext4", "write foo 0 4k", 512, "bug " + exposed},
		{"ext4", "write foo 0 3", 0, "bug " + exposed},
		{"ext4", "write foo 0 100;truncate foo 103;sync", 100, "bug " + exposed},
		{"ext4", "write foo 0 4k;fsync foo", 0, "bug " + lost},
		{"ext4:data=writeback", "write foo 0 4k", 0, "advisory " + exposed},
		{"ext4:data=writeback", "write foo 4k 4k;fsync foo", 0, "bug " + exposed},
		{"ext4:data=writeback", "write foo 0 4k;sync;write foo 0 4k", 0, "bug " + lost},
		{"f2fs", "write foo 0 4k", 0, ""},
		{"f2fs", "write foo 0 4k;fsync foo", 0, "bug " + lost},
		{"f2fs:fsync_mode=strict", "write foo 0 4k", 0, "bug " + exposed},
		{"f2fs", "creat foo;truncate foo 4k;sync", 0, "bug " + exposed},
		{"f2fs", "creat foo;truncate foo 4k;sync;write foo 0 4k 0x00", 0, ""},
		{"ext4", "creat foo;truncate foo 4k;sync;write foo 0 4k 0x00", 0, "bug " + exposed},
		{"vfat", "write foo 0 4k", 0, ""},
	} {
		operations := strings.Split(c.operations, ";")
		r, now := newTrial(t, operations), len(operations)
		recovered := volume{}
		for id, n := range r.states[now] {
			recovered[id] = n.clone()
		}
		foo := recovered[recovered.lookup("foo")]
		data := slices.Clone(foo.block(0))
		copy(data[c.from:min(len(foo.data), tree.BlockSize)], tree.OldBlock(0).Bytes()[c.from:])
		foo.setBlock(0, data)

		var got []string
		oracle := r.oracle(profileFor(t, c.system))
		for _, f := range oracle.Judge(recovered.tree(), verifier.Moment{Done: now, Started: now}) {
			got = append(got, fmt.Sprintf("%s %s: %s", f.Level, f.Kind(), f.Title()))
			if f.Found != "the disk's old contents in the block at offset 0" {
				t.Errorf("%+v: found %s", c, f.Found)
			}
		}
		if strings.Join(got, "; ") != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}

// An older version can come back in a block that was freed and allocated again.
func TestAnAdvisoryRuleMakesNoBugOfABlockInFlight(t *testing.T) {
	r := newTrial(t, []string{"write foo 0 4k", "truncate foo 0", "sync", "write foo 0 4k"})
	recovered := r.parseTree(t, "foo block0=@1", 4)
	for system, want := range map[string]string{"ext4": "bug", "ext4:data=writeback": "advisory"} {
		findings := r.oracle(profileFor(t, system)).Judge(recovered, verifier.Moment{Done: 4, Started: 4})
		if got := verdictOf(findings); got != want+" lost-data foo" {
			t.Errorf("%s: got %s", system, got)
		}
	}
}

// In an encrypted file, the disk's old contents read as noise.
func TestNoiseInAHoleThatHasBeenGivenABlock(t *testing.T) {
	for system, want := range map[string]int{"f2fs": 0, "f2fs:fsync_mode=strict": 1} {
		operations := []string{"creat foo", "truncate foo 4k", "sync", "write foo 0 4k 0x00"}
		r, now := newTrial(t, operations), len(operations)
		recovered := volume{}
		for id, n := range r.states[now] {
			recovered[id] = n.clone()
		}
		recovered[recovered.lookup("foo")].setBlock(0, slices.Repeat([]byte{0xc3}, tree.BlockSize))
		got := r.oracle(profileFor(t, system)).Judge(recovered.tree(), verifier.Moment{Done: now, Started: now})
		if len(got) != want {
			t.Errorf("%s: got %+v, want %d findings", system, got, want)
		}
	}
}
