package agent

import (
	"errors"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/internal/guest/coverage"
	"github.com/powercut/powercut/internal/guest/protocol"
)

// From the kernel's include/uapi/linux/kcov.h.
const (
	kcovInitTrace = 0x80086301
	kcovEnable    = 0x6364
	kcovTracePC   = 0
)

// kcovWords bounds the basic blocks that one request may run, repeats included.
const kcovWords = 4 << 20

// A kcov sees each basic block that the agent's own thread runs in instrumented code.
type kcov struct {
	area    []uint64 // shared with the kernel: a count, and then as many addresses
	seen    sightings
	symbols *coverage.Symbols
}

func startKCOV() (meter, error) {
	if err := mountControls("debugfs", "/sys/kernel/debug"); err != nil {
		return nil, err
	}
	fd, err := unix.Open("/sys/kernel/debug/kcov", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if errors.Is(err, unix.ENOENT) {
		return nil, errNoMeter
	}
	if err != nil {
		return nil, err
	}
	if err := unix.IoctlSetInt(fd, kcovInitTrace, kcovWords); err != nil {
		return nil, err
	}
	area, err := unix.Mmap(fd, 0, kcovWords*8, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	k := &kcov{area: unsafe.Slice((*uint64)(unsafe.Pointer(&area[0])), kcovWords)}
	k.seen, err = newSightings()
	if err != nil {
		return nil, err
	}
	if k.symbols, err = readSymbols(func(coverage.Function) bool { return true }); err != nil {
		return nil, err
	}
	return k, unix.IoctlSetInt(fd, kcovEnable, kcovTracePC)
}

func (*kcov) signal() coverage.Signal { return coverage.KCOV }

func (k *kcov) drain(reply *protocol.Reply, recovering bool) error {
	count, seen := k.area[0], k.seen.in(recovering)
	for _, address := range k.area[1 : 1+count] {
		if !seen.add(address) {
			continue
		}
		// The address follows a call, and so may be the first after the function.
		hit := k.symbols.Hit(address - 1)
		if !recovering || k.seen.anywhere.add(address) {
			reply.Hits = append(reply.Hits, hit)
		}
		if recovering {
			reply.Hits = append(reply.Hits, hit.InRecovery())
		}
	}
	k.area[0] = 0
	reply.Overflow = count == kcovWords-1
	return nil
}
