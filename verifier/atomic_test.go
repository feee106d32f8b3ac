package verifier_test

import (
	"fmt"
	"testing"

	"pgregory.net/rapid"

	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/verifier"
)

// Whatever the ranges of an atomic write, only the file from before it and the one after it pass, and a claim agrees.
func TestAnAtomicWriteIsOldOrNew(t *testing.T) {
	profile := profileFor(t, "f2fs:fsync_mode=strict")
	write := rapid.Custom(func(t *rapid.T) string {
		return fmt.Sprintf("write @f %d %d", 512*rapid.IntRange(0, 30).Draw(t, "at"), rapid.IntRange(1, 9000).Draw(t, "length"))
	})
	rapid.Check(t, func(t *rapid.T) {
		lines := []string{"open @f foo", write.Draw(t, "old"), "sync", "ioctl F2FS_IOC_START_ATOMIC_WRITE @f"}
		lines = append(lines, rapid.SliceOfN(write, 1, 3).Draw(t, "writes")...)
		r := newTrial(t, append(lines, "ioctl F2FS_IOC_COMMIT_ATOMIC_WRITE @f"))
		oracle, at := r.oracle(profile), verifier.Moment{Done: len(lines), Started: len(lines) + 1}
		before, after := r.states[3], r.states[at.Started]
		id := after.lookup("foo")

		// The disk tears at sectors, and each is of some time.
		mixed, time := after.clone(), rapid.SampledFrom([]int{3, len(lines) - 1, at.Started, at.Started})
		mixed[id].resize(int64(len(r.states[time.Draw(t, "time of size")][id].data)))
		for start := 0; start < len(mixed[id].data); start += 512 {
			block := r.states[time.Draw(t, "time of sector")][id].block(int64(start / tree.BlockSize))
			copy(mixed[id].data[start:], block[start%tree.BlockSize:][:512])
		}
		for _, v := range []volume{before, after, mixed} {
			digest := v.tree().Digest()
			whole := digest == before.tree().Digest() || digest == after.tree().Digest()
			findings := oracle.Judge(v.tree(), at)
			if whole != (len(findings) == 0) {
				t.Fatalf("whole: %t, findings: %+v", whole, findings)
			}
			for _, f := range findings {
				if passes(t, f.Claim, v, after) || !passes(t, f.Claim, before, after) || !passes(t, f.Claim, after, after) {
					t.Fatalf("the claim of %+v does not tell the trees apart", f)
				}
			}
		}
	})
}
