package agent

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"golang.org/x/sys/unix"
)

func TestSplitOptions(t *testing.T) {
	for _, c := range []struct {
		options, data string
		flags         uintptr
	}{
		{"", "", 0},
		{"defaults,,data=journal", "data=journal", 0},
		{"sync,commit=1,noatime,nobarrier", "commit=1,nobarrier", unix.MS_SYNCHRONOUS | unix.MS_NOATIME},
		{"ro,lazytime,rw", "", unix.MS_LAZYTIME},
		{"async,sync", "", unix.MS_SYNCHRONOUS},
	} {
		flags, data := splitOptions(c.options)
		if flags != c.flags || data != c.data {
			t.Errorf("%q gives %#x and %q, want %#x and %q", c.options, flags, data, c.flags, c.data)
		}
	}
}

func TestModuleGetsOnlyItsOwnParameters(t *testing.T) {
	const commandLine = "virtio_blk.queue_depth=1 console=ttyS0 virtio_blk.poll_queues=0 rcupdate.rcu_expedited=1\n"
	for file, want := range map[string]string{
		"/modules/003-virtio_blk.ko": "queue_depth=1 poll_queues=0",
		"/modules/001-virtio.ko":     "",
	} {
		if got := parameters(commandLine, file); got != want {
			t.Errorf("%s gets %q, want %q", file, got, want)
		}
	}
}

func TestOnlyErrnosOfTheFileSystemAreRefusals(t *testing.T) {
	for _, err := range []error{nil, unix.EMFILE, unix.ENFILE, errors.New("no errno")} {
		if got := refused("open", "a", err); !errors.Is(got, err) {
			t.Errorf("%v became %v", err, got)
		}
	}
	got, _ := errors.AsType[refusal](refused("open", "a", fmt.Errorf("wrapped: %w", unix.EUCLEAN)))
	if got.Call != "open" || got.Path != "a" || got.Errno != unix.EUCLEAN {
		t.Errorf("got %#v", got)
	}
}

func TestAddressSetTellsNeighbouringCallsApart(t *testing.T) {
	set, err := newAddressSet()
	if err != nil {
		t.Fatal(err)
	}
	const callLength = 5
	for _, isNew := range []bool{true, false} {
		for _, start := range []uint64{0xffffffff81000000, 0xffffffffc0000000, 0xffffffffffffff00} {
			for address := start; address < start+200; address += callLength {
				if set.add(address) != isNew {
					t.Fatalf("%#x: want new to be %t", address, isNew)
				}
			}
		}
	}
}

func TestKernelLogGivesTheTextOfEachRecord(t *testing.T) {
	// Like /dev/kmsg, a datagram socket gives one record for each read.
	fds, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_NONBLOCK|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer unix.Close(fds[0])
	defer unix.Close(fds[1])
	for _, record := range []string{"6,1,100,-;mounted; ok\n SUBSYSTEM=block\n", `4,2,200,-;one\x0atwo` + "\n"} {
		if _, err := unix.Write(fds[1], []byte(record)); err != nil {
			t.Fatal(err)
		}
	}
	a := &agent{kmsg: fds[0], buffer: make([]byte, 8192)}
	if got, want := a.kernelLog(), []string{"mounted; ok", "one", "two"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
	if again := a.kernelLog(); again != nil {
		t.Errorf("then got %q", again)
	}
}
