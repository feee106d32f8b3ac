package campaign

import (
	"math/rand/v2"

	"github.com/powercut/powercut/internal/campaign/work"
)

// firstFault is the workload from which faults are added unasked. Until then plain workloads find more for their cost.
const firstFault = 50

// withFaults gives a share of the newly generated workloads a request that fails, or a disk that fills up.
// A mutant keeps those of its parent. The strict oracle cannot judge either.
func (f *Fuzzer) withFaults(random *rand.Rand, number int64, from origin, in work.Input) work.Input {
	if from != fresh && from != long && from != aged || f.Recipe.Oracle == "strict" {
		return in
	}
	if g, w := f.generator(in.Variant), f.parse(in.Text); g != nil && w != nil {
		in.Text = g.WithFaults(random, w, number < firstFault).String()
	}
	return in
}
