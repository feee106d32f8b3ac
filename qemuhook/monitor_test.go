package qemuhook

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// scriptedMonitor connects to a server that gives each of replies in turn.
func scriptedMonitor(t *testing.T, replies ...string) *Monitor {
	t.Helper()
	t.Chdir(t.TempDir()) // the path of a socket must be short
	listener, err := net.Listen("unix", "qmp")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	m, err := Dial("qmp")
	if err != nil {
		t.Fatal(err)
	}
	conn, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { m.Close() })
	go func() {
		defer conn.Close()
		fmt.Fprintln(conn, `{"QMP":{}}`)
		in := json.NewDecoder(conn)
		for _, reply := range append([]string{`{"return":{}}`}, replies...) {
			var request json.RawMessage
			if in.Decode(&request) != nil {
				return
			}
			fmt.Fprintln(conn, reply)
		}
	}()
	return m
}

func TestMonitorDecodesResultsAndErrors(t *testing.T) {
	m := scriptedMonitor(t,
		`{"return":{"status":"io-error","running":false}}`,
		`{"error":{"class":"GenericError","desc":"no NMI here"}}`)
	if state, err := m.RunState(t.Context()); state != "io-error" || err != nil {
		t.Errorf("state %q, %v", state, err)
	}
	if err := m.InjectNMI(t.Context()); err == nil || err.Error() != "QEMU's inject-nmi: no NMI here" {
		t.Errorf("got %v", err)
	}
}

func TestFilenamePutsTheFilterAboveTheOverlay(t *testing.T) {
	var files []*os.File
	var nodes []string
	for i, name := range []string{"base", "overlay", "log"} {
		f, err := os.Create(filepath.Join(t.TempDir(), name))
		if err != nil {
			t.Fatal(err)
		}
		defer f.Close()
		files = append(files, f)
		nodes = append(nodes, name+"-file", fmt.Sprintf(`{"driver":"file","filename":"/proc/%d/fd/%d","read-only":%t,`+
			`"locking":"off","cache":{"no-flush":true,"direct":false}}`, os.Getpid(), f.Fd(), i == 0))
	}
	if err := files[0].Truncate(1 << 20); err != nil {
		t.Fatal(err)
	}
	want := strings.NewReplacer(nodes...).Replace(`json:{"driver":"raw","file":{"driver":"blklogwrites",` +
		`"discard":"unmap","file":{"driver":"qcow2","discard":"unmap","file":overlay-file,` +
		`"backing":{"driver":"raw","file":base-file}},"log":log-file,"log-sector-size":512,` +
		`"log-super-update-interval":1}}`)
	if got, err := Filename(files[0], files[1], files[2]); got != want || err != nil {
		t.Errorf("got %v and\n%s\nwant\n%s", err, got, want)
	}
}
