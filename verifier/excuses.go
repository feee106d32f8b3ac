package verifier

import (
	"sort"

	"github.com/powercut/powercut/validfinder"
)

// applyExcuses notes the files whose data an ioctl has made provisional or undefined at time t.
func (o *Oracle) applyExcuses(t int, step *validfinder.Step) {
	for _, id := range step.Provisional {
		n := o.inodes[id]
		if n == nil {
			continue
		}
		if last := len(n.provisional) - 1; last >= 0 && n.provisional[last].last == t-1 {
			n.provisional[last].last = t
		} else {
			n.provisional = append(n.provisional, span{t, t})
		}
	}
	for _, id := range step.Undefined {
		if n := o.inodes[id]; n != nil && n.undefined == 0 {
			n.undefined = t
		}
	}
}

// heldOnDisk turns the last time at which a file showed some data or size into the last at which the disk may have
// had it. Not even sync makes a provisional write take effect, so what it replaced lasts as long as that stretch does.
func (n *life) heldOnDisk(held int) int {
	i := sort.Search(len(n.provisional), func(i int) bool { return n.provisional[i].last >= held })
	if i < len(n.provisional) && n.provisional[i].first <= held {
		return n.provisional[i].last
	}
	return held
}
