package agent

import (
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	bufferAlign = 64
	// ioctlSlack is more than the largest size that a request can state.
	ioctlSlack = 16 << 10
)

// ioctlMemory holds the buffers of one ioctl, apart from the agent's heap. A description may give less room than
// the kernel fills. The first buffer lies last, before zeros and then a page at which the call fails with EFAULT.
type ioctlMemory struct {
	mapping []byte
	buffers [][]byte
}

func newIoctlMemory(buffers [][]byte) (*ioctlMemory, error) {
	roundUp := func(n, unit int) int { return (n + unit - 1) / unit * unit }
	size := ioctlSlack
	for _, buffer := range buffers {
		size += roundUp(len(buffer), bufferAlign)
	}
	size = roundUp(size, os.Getpagesize())
	mapping, err := unix.Mmap(-1, 0, size+os.Getpagesize(), unix.PROT_READ|unix.PROT_WRITE,
		unix.MAP_PRIVATE|unix.MAP_ANONYMOUS)
	if err != nil {
		return nil, err
	}
	m := &ioctlMemory{mapping, make([][]byte, len(buffers))}
	if err := unix.Mprotect(mapping[size:], unix.PROT_NONE); err != nil {
		return nil, errors.Join(err, m.Close())
	}
	rest := mapping
	for i, buffer := range slices.Backward(buffers) {
		m.buffers[i] = rest[:copy(rest, buffer)]
		rest = rest[roundUp(len(buffer), bufferAlign):]
	}
	return m, nil
}

func (m *ioctlMemory) Close() error { return unix.Munmap(m.mapping) }
