package vm

import "cmp"

// Shape is the hardware in which the guests of one kernel may differ.
// The zero value has one CPU, and one disk that takes one request at a time.
type Shape struct {
	// Disks is how many are recorded, and how many are exported. With 0 there is one of each.
	Disks int
	// SMP gives the guest two CPUs.
	SMP bool
	// Overlap lets a disk work on several requests at once. A flush then overtakes a write that the kernel has not
	// waited for, unless the kernel is slow to send it.
	Overlap bool
	// FUA gives the recorded disks forced unit access, which virtio-blk lacks. They are then the guest's nbd devices.
	FUA bool
}

// With returns a shape that has all that s or other has. If other says how many disks, that number holds.
func (s Shape) With(other Shape) Shape {
	return Shape{Disks: cmp.Or(other.Disks, s.Disks),
		SMP: s.SMP || other.SMP, Overlap: s.Overlap || other.Overlap, FUA: s.FUA || other.FUA}
}

func (s Shape) disks() int { return max(s.Disks, 1) }
