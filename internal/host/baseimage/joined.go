package baseimage

import (
	"fmt"
	"io"

	"github.com/powercut/powercut/internal/host/cache"
)

// Join returns the image in which some disks of one size lie end to end. Closing it closes them.
// It has no File and no Path.
func Join(disks []*Image) (*Image, error) {
	var ids []string
	for i, disk := range disks {
		if disk.Size() != disks[0].Size() {
			return nil, fmt.Errorf("%w: disk %d has %d bytes, and disk 1 has %d", ErrUnusable, i+1, disk.Size(),
				disks[0].Size())
		}
		ids = append(ids, disk.ID)
	}
	return &Image{ID: cache.KeyOf(ids...).String(), Sparse: joined(disks)}, nil
}

type joined []*Image

func (j joined) Size() int64 { return int64(len(j)) * j[0].Size() }

func (j joined) ReadAt(p []byte, off int64) (done int, err error) {
	for size := j[0].Size(); done < len(p); {
		at := off + int64(done)
		if at >= j.Size() {
			return done, io.EOF
		}
		part := p[done:][:min(int64(len(p)-done), size-at%size)]
		n, err := j[at/size].ReadAt(part, at%size)
		if done += n; n < len(part) {
			return done, err
		}
	}
	return done, nil
}

func (j joined) NextData(off int64) int64 {
	if off >= j.Size() {
		return off
	}
	size := j[0].Size()
	return off - off%size + min(j[off/size].NextData(off%size), size)
}
