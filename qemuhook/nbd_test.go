package qemuhook

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/powercut/powercut/statex"
)

// sliceDevice panics at a request that is out of bounds.
type sliceDevice struct {
	data              []byte
	flushes, discards int
	readErr           error
}

func (d *sliceDevice) Size() int64 { return int64(len(d.data)) }

func (d *sliceDevice) ReadAt(p []byte, off int64) (int, error) {
	if d.readErr != nil {
		return 0, d.readErr
	}
	return copy(p, d.data[off:][:len(p)]), nil
}

// submit counts a write of zeros as a discard.
func (d *sliceDevice) submit(e statex.Entry) (<-chan struct{}, error) {
	switch {
	case e.Kind == statex.Flush:
		d.flushes++
	case e.Data == nil:
		clear(d.data[e.Offset:][:e.Length])
		d.discards++
	default:
		copy(d.data[e.Offset:][:e.Length], e.Data)
	}
	return nil, nil
}

// runNBDClient runs a program against dev, with the export's address in place of the word URI.
func runNBDClient(t *testing.T, dev device, program string, args ...string) string {
	t.Helper()
	if testing.Short() {
		t.Skip("needs the NBD clients of QEMU and libnbd")
	}
	dir := t.TempDir()
	listener, err := net.Listen("unix", filepath.Join(dir, "s"))
	if err != nil {
		t.Fatal(err)
	}
	served := make(chan error, 1)
	go func() {
		conn, err := listener.Accept()
		if err == nil {
			err = serveNBD(conn, dev)
		}
		served <- err
	}()
	args[slices.Index(args, "URI")] = "nbd+unix:///?socket=" + listener.Addr().String()
	out, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput()
	if err := errors.Join(err, listener.Close(), <-served); err != nil {
		t.Fatalf("%s: %v\n%s", program, err, out)
	}
	return string(out)
}

func TestNBDInfo(t *testing.T) {
	out := runNBDClient(t, &sliceDevice{data: make([]byte, 1<<20)}, "nbdinfo", "--no-content", "URI")
	for _, want := range []string{
		"newstyle-fixed", "export-size: 1048576", "can_flush: true", "can_trim: true", "can_zero: true",
		"can_fua: false",
		"is_read_only: false", "block_size_minimum: 512", "block_size_preferred: 4096", "block_size_maximum: 33554432",
	} {
		if !strings.Contains(out, want) {
			t.Errorf("no %q in\n%s", want, out)
		}
	}
}

func TestNBDCopy(t *testing.T) {
	want := make([]byte, 5<<20+512)
	_, _ = rand.NewChaCha8([32]byte{}).Read(want)
	clear(want[1<<20 : 2<<20])
	for _, size := range []string{"--request-size=4096", "--request-size=2097152"} {
		in, out := filepath.Join(t.TempDir(), "in"), filepath.Join(t.TempDir(), "out")
		if err := os.WriteFile(in, want, 0o600); err != nil {
			t.Fatal(err)
		}
		dev := &sliceDevice{data: bytes.Repeat([]byte{0xff}, len(want))}
		runNBDClient(t, dev, "nbdcopy", size, in, "URI")
		runNBDClient(t, dev, "nbdcopy", size, "URI", out)
		got, err := os.ReadFile(out)
		if err != nil || !bytes.Equal(dev.data, want) || !bytes.Equal(got, want) {
			t.Errorf("%s: the data changed on its way; error %v", size, err)
		}
	}
}

func TestNBDWithQEMU(t *testing.T) {
	dev := &sliceDevice{data: make([]byte, 40<<20)}
	runNBDClient(t, dev, "qemu-io", "-f", "raw", "--cache=writeback", "--discard=unmap", "URI",
		"-c", "write -P 7 0 40M", "-c", "discard 4k 4k", "-c", "write -z 12k 4k", "-c", "flush",
		"-c", "read -P 0 4k 4k", "-c", "read -P 7 16k 33M")
	want := bytes.Repeat([]byte{7}, 40<<20)
	clear(want[4<<10 : 8<<10])
	clear(want[12<<10 : 16<<10])
	if !bytes.Equal(dev.data, want) || dev.discards != 2 || dev.flushes == 0 {
		t.Errorf("%d discards, %d flushes, data as expected: %t",
			dev.discards, dev.flushes, bytes.Equal(dev.data, want))
	}
}

// scriptedConn is a client that says all it has to say and hangs up.
type scriptedConn struct {
	net.Conn
	script  io.Reader
	replies io.Writer
	writes  int
}

func (c *scriptedConn) Read(p []byte) (int, error) { return c.script.Read(p) }
func (c *scriptedConn) Close() error               { return nil }

func (c *scriptedConn) Write(p []byte) (int, error) {
	c.writes++
	return c.replies.Write(p)
}

// converse returns what the server says after its greeting.
func converse(dev device, script ...[]byte) ([]byte, error) {
	var replies bytes.Buffer
	err := serveNBD(&scriptedConn{script: bytes.NewReader(slices.Concat(script...)), replies: &replies}, dev)
	return replies.Bytes()[18:], err
}

func be32(n uint32) []byte { return binary.BigEndian.AppendUint32(nil, n) }
func be64(n uint64) []byte { return binary.BigEndian.AppendUint64(nil, n) }

func optionBytes(option uint32, data string) []byte {
	return slices.Concat([]byte("IHAVEOPT"), be32(option), be32(uint32(len(data))), []byte(data))
}

func requestBytes(flags, command uint32, offset uint64, length uint32) []byte {
	return slices.Concat(be32(nbdRequestMagic), be32(flags<<16|command), []byte("a cookie"), be64(offset), be32(length))
}

func replyBytes(errno nbdErrno, data string) []byte {
	return slices.Concat(be32(nbdReplyMagic), be32(uint32(errno)), []byte("a cookie"+data))
}

// shortHandshake is answered with 10 bytes.
func shortHandshake() []byte { return append(be32(3), optionBytes(nbdOptExportName, "")...) }

func TestNBDOptions(t *testing.T) {
	reply := func(option, kind uint32) []byte {
		return slices.Concat(be64(nbdOptionReplyMagic), be32(option), be32(kind), be32(0))
	}
	dev := &sliceDevice{data: make([]byte, 512)}
	got, err := converse(dev, be32(3), optionBytes(99, "data"), optionBytes(nbdOptGo, "\x00\x00\x00\x09ab"),
		optionBytes(nbdOptAbort, ""))
	want := slices.Concat(reply(99, nbdRepUnsupported), reply(nbdOptGo, nbdRepInvalid), reply(nbdOptAbort, nbdRepAck))
	if err != nil || !bytes.Equal(got, want) {
		t.Errorf("got %x, %v; want %x", got, err, want)
	}

	got, err = converse(dev, be32(1), optionBytes(nbdOptExportName, "disk"))
	want = slices.Concat(be64(512), []byte{0, 0x65}, make([]byte, 124))
	if err != nil || !bytes.Equal(got, want) {
		t.Errorf("a client that wants padding got %x, %v", got, err)
	}
}

func TestNBDRefusesBadRequestsAndGoesOn(t *testing.T) {
	for name, c := range map[string]struct {
		request []byte
		want    nbdErrno
	}{
		"read past the end":   {requestBytes(0, nbdCmdRead, 7, 2), nbdEINVAL},
		"offset that wraps":   {requestBytes(0, nbdCmdRead, 1<<64-1, 2), nbdEINVAL},
		"huge read":           {requestBytes(0, nbdCmdRead, 0, 1<<32-1), nbdEINVAL},
		"write past the end":  {append(requestBytes(0, nbdCmdWrite, 7, 2), "xx"...), nbdENOSPC},
		"write with FUA":      {append(requestBytes(1, nbdCmdWrite, 0, 2), "xx"...), nbdEINVAL},
		"trim past the end":   {requestBytes(0, nbdCmdTrim, 0, 9), nbdEINVAL},
		"zeroes past the end": {requestBytes(0, nbdCmdWriteZeroes, 0, 9), nbdENOSPC},
		"unknown command":     {requestBytes(0, 77, 0, 1), nbdEINVAL},
	} {
		got, err := converse(&sliceDevice{data: []byte("contents")}, shortHandshake(), c.request,
			requestBytes(0, nbdCmdRead, 0, 8))
		want := append(replyBytes(c.want, ""), replyBytes(nbdOK, "contents")...)
		if err != nil || !bytes.Equal(got[10:], want) {
			t.Errorf("%s: got %q, %v; want %q", name, got[10:], err, want)
		}
	}
}

func TestNBDReportsABrokenConversation(t *testing.T) {
	for name, script := range map[string][][]byte{
		"unknown client flags": {be32(4)},
		"bad option magic":     {be32(3), make([]byte, 16)},
		"no option data":       {be32(3), optionBytes(nbdOptGo, "abc")[:16]},
		"bad request magic":    {shortHandshake(), make([]byte, 28)},
		"half a request":       {shortHandshake(), requestBytes(0, nbdCmdRead, 0, 1)[:9]},
		"no payload":           {shortHandshake(), requestBytes(0, nbdCmdWrite, 0, 1)},
	} {
		if _, err := converse(&sliceDevice{data: make([]byte, 8)}, script...); err == nil {
			t.Errorf("%s: no error", name)
		}
	}
}

func TestNBDReportsTheDevicesFailure(t *testing.T) {
	dev := &sliceDevice{data: make([]byte, 8), readErr: errors.New("planted")}
	got, err := converse(dev, shortHandshake(), requestBytes(0, nbdCmdRead, 0, 8), requestBytes(0, nbdCmdFlush, 0, 0))
	want := append(replyBytes(nbdEIO, ""), replyBytes(nbdOK, "")...)
	if !errors.Is(err, dev.readErr) || !bytes.Equal(got[10:], want) {
		t.Errorf("got %q, %v", got[10:], err)
	}
}

func TestNBDCostPerRequest(t *testing.T) {
	const pairs = 2000
	pair := slices.Concat(requestBytes(0, nbdCmdWrite, 0, 4096), make([]byte, 4096),
		requestBytes(0, nbdCmdRead, 0, 4096))
	script := append(shortHandshake(), bytes.Repeat(pair, pairs)...)
	dev := &sliceDevice{data: make([]byte, 4096)}
	var conn *scriptedConn
	allocs := testing.AllocsPerRun(1, func() {
		conn = &scriptedConn{script: bytes.NewReader(script), replies: io.Discard}
		if err := serveNBD(conn, dev); err != nil {
			t.Error(err)
		}
	})
	if allocs > pairs/20 || conn.writes > pairs/20 {
		t.Errorf("%d pipelined requests took %.0f allocations and %d writes", 2*pairs, allocs, conn.writes)
	}
}

func FuzzServeNBD(f *testing.F) {
	f.Add(slices.Concat(shortHandshake(), requestBytes(0, nbdCmdWrite, 1, 2), []byte("ab"),
		requestBytes(0, nbdCmdTrim, 0, 4)))
	f.Add(slices.Concat(be32(1), optionBytes(nbdOptGo, "\x00\x00\x00\x01a\x00\x01\x00\x03"),
		requestBytes(0, nbdCmdRead, 0, 512)))
	f.Fuzz(func(t *testing.T, script []byte) {
		// The device's bounds are the main check. No message of 16 bytes or more earns more than
		// a reply with the whole device in it.
		const size = 1024
		got, _ := converse(&sliceDevice{data: make([]byte, size)}, script)
		if limit := len(script) / nbdOptionSize * (nbdReplySize + size); len(got) > limit {
			t.Fatalf("%d bytes were answered with %d", len(script), len(got))
		}
	})
}
