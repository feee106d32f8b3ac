package baseimage

import "github.com/powercut/powercut/snapshots"

// View returns an image that reads from a disk in memory, such as a crash state. It has no file, and is not closed.
func View(disk snapshots.Image) *Image { return &Image{Sparse: dense{disk}} }

// A dense disk knows of no range of zeros.
type dense struct{ snapshots.Image }

func (dense) NextData(off int64) int64 { return off }
