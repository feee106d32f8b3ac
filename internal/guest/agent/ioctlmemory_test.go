package agent

import (
	"os"
	"testing"
	"unsafe"

	"golang.org/x/sys/unix"
)

func TestKernelCannotWritePastAnIoctlsMemory(t *testing.T) {
	m, err := newIoctlMemory([][]byte{[]byte("first"), []byte("second")})
	if err != nil {
		t.Fatal(err)
	}
	defer m.Close()
	zeros, err := os.Open("/dev/zero")
	if err != nil {
		t.Fatal(err)
	}
	defer zeros.Close()
	if string(m.buffers[0]) != "first" {
		t.Fatalf("got %q", m.buffers[0])
	}
	const tooMuch = 1 << 20
	n, _, _ := unix.Syscall(unix.SYS_READ, zeros.Fd(), uintptr(unsafe.Pointer(&m.buffers[0][0])), tooMuch)
	if n < ioctlSlack || n > uintptr(len(m.mapping)) || string(m.buffers[1]) != "second" {
		t.Errorf("the kernel wrote %d bytes, and left %q", n, m.buffers[1])
	}
}
