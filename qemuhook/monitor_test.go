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

// scriptedMonitor connects to a server that gives each of replies in turn. The channel has the commands that it got.
func scriptedMonitor(t *testing.T, replies ...string) (*Monitor, <-chan string) {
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
	commands := make(chan string, len(replies))
	go func() {
		defer conn.Close()
		defer close(commands)
		fmt.Fprintln(conn, `{"QMP":{}}`)
		in := json.NewDecoder(conn)
		for i, reply := range append([]string{`{"return":{}}`}, replies...) {
			var request json.RawMessage
			if in.Decode(&request) != nil {
				return
			}
			if i > 0 { // the first is the handshake
				commands <- string(request)
			}
			fmt.Fprintln(conn, reply)
		}
	}()
	return m, commands
}

func TestMonitorDecodesResultsAndErrors(t *testing.T) {
	m, _ := scriptedMonitor(t,
		`{"return":[{"stats":{"rd_operations":1,"wr_operations":20}},{"stats":{"rd_operations":300}}]}`,
		`{"return":{"status":"io-error","running":false}}`,
		`{"error":{"class":"GenericError","desc":"no NMI here"}}`)
	if n, err := m.DiskRequests(t.Context()); n != 321 || err != nil {
		t.Errorf("%d requests, %v", n, err)
	}
	if state, err := m.RunState(t.Context()); state != "io-error" || err != nil {
		t.Errorf("state %q, %v", state, err)
	}
	if err := m.InjectNMI(t.Context()); err == nil || err.Error() != "QEMU's inject-nmi: no NMI here" {
		t.Errorf("got %v", err)
	}
}

func TestRecordPutsTheFilterAboveTheOverlay(t *testing.T) {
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
	m, commands := scriptedMonitor(t, `{"return":{}}`, `{"return":{}}`)
	if _, err := Record(t.Context(), m, "d", files[0], files[1], files[2]); err != nil {
		t.Fatal(err)
	}
	for _, want := range []string{
		`{"execute":"blockdev-add","arguments":{"driver":"blklogwrites","node-name":"d-hook","discard":"unmap",` +
			`"file":{"driver":"qcow2","discard":"unmap","file":overlay-file,` +
			`"backing":{"driver":"raw","file":base-file}},"log":log-file,"log-sector-size":512}}`,
		`{"execute":"blockdev-reopen","arguments":` +
			`{"options":[{"driver":"raw","node-name":"d","discard":"unmap","file":"d-hook"}]}}`,
	} {
		want = strings.NewReplacer(nodes...).Replace(want)
		if got := <-commands; got != want {
			t.Errorf("got\n%s\nwant\n%s", got, want)
		}
	}
}
