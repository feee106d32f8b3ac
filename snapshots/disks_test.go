package snapshots

import (
	"bytes"
	"testing"
)

func TestKeepSeveralDisks(t *testing.T) {
	const disks, size = 3, 4 * clusterSize
	base := make([]byte, disks*size)
	for i := range base {
		base[i] = byte(1 + i/clusterSize)
	}
	state, changed := bytes.Clone(base), []int64{3, 8, 11}
	for _, block := range changed {
		state[block*clusterSize] = 0xff
	}
	store, err := OpenDisks(t.TempDir(), bytes.NewReader(base), disks)
	must(t, err)
	defer store.Close()
	dir, err := store.Keep("state", bytes.NewReader(state), changed)
	must(t, err)
	for disk := range disks {
		before, after, err := Images(dir, disk)
		must(t, err)
		wantImage(t, before, base[disk*size:][:size])
		wantImage(t, after, state[disk*size:][:size])
	}
	if _, err := OpenDisks(t.TempDir(), bytes.NewReader(base), 5); err == nil {
		t.Error("12 blocks pass for 5 disks")
	}
}
