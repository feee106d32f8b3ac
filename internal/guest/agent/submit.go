package agent

import (
	"errors"
	"fmt"
	"sync/atomic"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/workload"
)

// submit hands one write to the kernel, in the way that the operation asks for, and waits until it is complete.
func (x *execution) submit(fd int, data []byte, off int64) (int, error) {
	e := x.op.Effect()
	switch {
	case e.WriteFlags == 0:
		return unix.Pwrite(fd, data, off)
	case e.Submit == workload.BySystemCall:
		return unix.Pwritev2(fd, [][]byte{data}, off, e.WriteFlags)
	}
	// A FIFO fails here as it does in pwrite, and so cannot block.
	if _, err := unix.Seek(fd, 0, unix.SEEK_CUR); err != nil {
		return 0, err
	}
	// With O_NONBLOCK, io_uring gives EAGAIN for a write that it would otherwise pass to a worker.
	if err := unix.SetNonblock(fd, false); err != nil {
		return 0, err
	}
	if e.Submit == workload.ByAIO {
		return writeByAIO(fd, data, off, e.WriteFlags)
	}
	return x.writeByRing(fd, data, off, e.WriteFlags)
}

// setUpFailed says that a kernel built without an interface does not support it. Any other failure is the agent's.
func setUpFailed(call string, err error) error {
	if errors.Is(err, unix.ENOSYS) {
		return unix.EOPNOTSUPP
	}
	return errors.New(call + ": " + err.Error()) // not an errno of the operation
}

// completed turns the result of an asynchronous write into that of pwrite.
func completed(result int64) (int, error) {
	if result < 0 {
		return 0, unix.Errno(-result)
	}
	return int(result), nil
}

// address is for memory from mmap, which Go does not move.
func address(data []byte) uint64 { return uint64(uintptr(unsafe.Pointer(&data[0]))) }

// iocb is struct iocb of linux/aio_abi.h.
type iocb struct {
	_              uint64
	_, flags       uint32
	opcode, _      uint16
	fd             uint32
	buffer, length uint64
	offset         int64
	_              [2]uint64
}

func writeByAIO(fd int, data []byte, off int64, flags int) (int, error) {
	const cmdPwrite = 1
	var context uintptr
	if _, _, errno := unix.Syscall(unix.SYS_IO_SETUP, 1, uintptr(unsafe.Pointer(&context)), 0); errno != 0 {
		return 0, setUpFailed("io_setup", errno)
	}
	// This waits until the kernel has let go of the file, which it does only after the completion.
	defer func() { _, _, _ = unix.Syscall(unix.SYS_IO_DESTROY, context, 0, 0) }() // fails only for a wrong context
	request := &iocb{flags: uint32(flags), opcode: cmdPwrite, fd: uint32(fd),
		buffer: address(data), length: uint64(len(data)), offset: off}
	if _, _, errno := unix.Syscall(unix.SYS_IO_SUBMIT, context, 1, uintptr(unsafe.Pointer(&request))); errno != 0 {
		return 0, errno
	}
	var event struct{ _, _, result, _ int64 }
	for {
		n, _, errno := unix.Syscall6(unix.SYS_IO_GETEVENTS, context, 1, 1, uintptr(unsafe.Pointer(&event)), 0, 0)
		if errno == 0 && n == 1 {
			return completed(event.result)
		}
		if errno != 0 && errno != unix.EINTR {
			return 0, setUpFailed("io_getevents", errno)
		}
	}
}

// mostRings is more than a workload has threads.
const mostRings = 256

// A ring is an io_uring for one request at a time. The agent keeps those that are idle and closes none,
// since the kernel tears a ring down later, and interrupts whatever call its users are in by then.
type ring struct {
	fd     uintptr
	params ringParams
	queues []byte
	entry  *submission
}

// ringParams is struct io_uring_params of linux/io_uring.h. The fields are offsets into the mapped queues.
type ringParams struct {
	_                     [10]uint32
	_, sqTail             uint32
	_                     [8]uint32
	cqHead, cqTail        uint32
	cqMask, _, _, cqArray uint32
	_                     [4]uint32
}

// submission is struct io_uring_sqe.
type submission struct {
	opcode, _      uint8
	_              uint16
	fd             int32
	offset, buffer uint64
	length, flags  uint32
	_              [4]uint64
}

func newRing() (*ring, error) {
	const entriesOffset, page = 0x10000000, 4096 // IORING_OFF_SQES
	r := &ring{}
	var errno unix.Errno
	if r.fd, _, errno = unix.Syscall(unix.SYS_IO_URING_SETUP, 1, uintptr(unsafe.Pointer(&r.params)), 0); errno != 0 {
		return nil, setUpFailed("io_uring_setup", errno)
	}
	queues, err := unix.Mmap(int(r.fd), 0, page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, setUpFailed("mapping an io_uring", err)
	}
	entries, err := unix.Mmap(int(r.fd), entriesOffset, page, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
	if err != nil {
		return nil, setUpFailed("mapping an io_uring", err)
	}
	r.queues, r.entry = queues, (*submission)(unsafe.Pointer(&entries[0]))
	return r, nil
}

func (r *ring) word(offset uint32) *atomic.Uint32 {
	return (*atomic.Uint32)(unsafe.Pointer(&r.queues[offset]))
}

// run submits a request, and returns the result of its completion.
func (r *ring) run(request submission) (int64, error) {
	const enterGetEvents, completionSize, resultOffset = 1, 16, 8
	*r.entry = request
	r.word(r.params.sqTail).Add(1)
	head := r.word(r.params.cqHead).Load()
	for unsubmitted := uintptr(1); r.word(r.params.cqTail).Load() == head; {
		n, _, errno := unix.Syscall6(unix.SYS_IO_URING_ENTER, r.fd, unsubmitted, 1, enterGetEvents, 0, 0)
		if errno == 0 {
			unsubmitted -= n
		} else if errno != unix.EINTR {
			return 0, setUpFailed("io_uring_enter", errno)
		}
	}
	completion := r.params.cqArray + (head&r.word(r.params.cqMask).Load())*completionSize
	result := int32(r.word(completion + resultOffset).Load())
	r.word(r.params.cqHead).Add(1)
	return int64(result), nil
}

func (x *execution) writeByRing(fd int, data []byte, off int64, flags int) (_ int, err error) {
	const opWrite = 23
	var r *ring
	select {
	case r = <-x.idleRings:
	default:
		if r, err = newRing(); err != nil {
			return 0, err
		}
	}
	result, err := r.run(submission{opcode: opWrite, fd: int32(fd), offset: uint64(off),
		buffer: address(data), length: uint32(len(data)), flags: uint32(flags)})
	if err != nil {
		return 0, err
	}
	select {
	case x.idleRings <- r:
	default:
		return 0, fmt.Errorf("more than %d writes through io_uring were under way at once", cap(x.idleRings))
	}
	// A worker lets go of the file only after it has posted the completion, and nothing tells when. An unmount
	// before that would fail, so give it the CPU.
	for range 3 {
		_ = unix.Nanosleep(&unix.Timespec{Nsec: 1e6}, nil) // the worker interrupts this when it hands the request back
	}
	return completed(result)
}
