package campaign

import (
	"math/rand/v2"

	"github.com/powercut/powercut/internal/campaign/work"
)

// firstDevice is the workload from which devices vary. Each costs a boot, which a young campaign cannot spare.
const firstDevice = 200

// device draws that of a workload: overlap for one in eight, and FUA for one in sixteen.
// It has random numbers of its own, so it changes no workload's operations.
func (f *Fuzzer) device(number int64) (d work.Device) {
	switch n := rand.New(rand.NewPCG(^f.Seed, uint64(number))).IntN(16); {
	case !f.Vary || number < firstDevice:
	case n < 2 && !f.Recipe.Overlap:
		d = work.Overlap
	case n == 2 && !f.Recipe.FUA:
		d = work.FUA
	}
	if f.unsupported[d] {
		return ""
	}
	return d
}
