package verifier

import (
	"crypto/sha256"
	"testing"

	"github.com/powercut/powercut/statex"
)

// A watchingDisk holds zeros, and notes whether a Memo is locked while it is read.
type watchingDisk struct {
	memo           *Memo
	reads, blocked int
}

func (d *watchingDisk) ReadAt(p []byte, _ int64) (int, error) {
	d.reads++
	if d.memo.mu.TryLock() {
		d.memo.mu.Unlock()
	} else {
		d.blocked++
	}
	clear(p)
	return len(p), nil
}

func TestMemoIsNotLockedWhileADiskIsRead(t *testing.T) {
	zeros := sha256.Sum256(make([]byte, statex.BlockSize))
	same, other := &check{read: []blockSum{{1, zeros}}}, &check{read: []blockSum{{number: 2}}}
	memo := &Memo{checks: []*check{same, other}}
	disk := &watchingDisk{memo: memo}
	got := memo.recall(&blockHasher{disk: disk, known: map[int64][sha256.Size]byte{}})
	if got != same || len(memo.checks) != 2 || memo.checks[1] != same {
		t.Errorf("recalled %v of %v, want %v, and that as the last used", got, memo.checks, same)
	}
	if disk.reads != 2 || disk.blocked != 0 {
		t.Errorf("%d of %d reads kept other recoveries waiting", disk.blocked, disk.reads)
	}
}
