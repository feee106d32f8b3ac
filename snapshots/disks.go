package snapshots

import (
	"io"
	"path/filepath"
	"strconv"
	"strings"
)

// FileOf returns the name that a kept folder's file has for a disk, counted from 0: crash.qcow2, crash2.qcow2 and so on.
func FileOf(name string, disk int) string {
	if disk == 0 {
		return name
	}
	extension := filepath.Ext(name)
	return strings.TrimSuffix(name, extension) + strconv.Itoa(disk+1) + extension
}

// Part returns one of the disks, all of one size, that lie end to end in an image.
func Part(whole Image, disk, disks int) Sparse {
	size := whole.Size() / int64(disks)
	return part{io.NewSectionReader(whole, int64(disk)*size, size), whole, int64(disk) * size}
}

type part struct {
	*io.SectionReader
	whole Image
	start int64
}

func (p part) NextData(off int64) int64 {
	return min(nextData(p.whole, p.start+off)-p.start, max(p.Size(), off))
}

// blocksOfPart returns those of an image's blocks that lie on a disk of a size, as that disk numbers them.
func blocksOfPart(blocks []int64, disk int, size int64) (own []int64) {
	count := ceilDiv(size, clusterSize)
	for _, block := range blocks {
		if block/count == int64(disk) {
			own = append(own, block%count)
		}
	}
	return own
}
