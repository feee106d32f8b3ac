package logstates

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/powercut/powercut/internal/host/cache"
	"github.com/powercut/powercut/internal/usage"
	"github.com/powercut/powercut/qemuhook"
	"github.com/powercut/powercut/statex"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// blocks makes one block of each letter.
func blocks(letters string) []byte {
	var data []byte
	for _, l := range []byte(letters) {
		data = append(data, bytes.Repeat([]byte{l}, statex.BlockSize)...)
	}
	return data
}

func write(block int64, letters string) statex.Entry {
	data := blocks(letters)
	return statex.Entry{Kind: statex.Write, Offset: block * statex.BlockSize, Length: int64(len(data)), Data: data}
}

// setUp moves to a folder that holds a base of four blocks and a log.
func setUp(t *testing.T) (*cache.Cache, Options) {
	t.Helper()
	t.Chdir(t.TempDir())
	var log bytes.Buffer
	must(t, qemuhook.WriteLog(&log, []statex.Entry{
		write(0, "ab"),
		{Kind: statex.Flush},
		{Kind: statex.Mark, Label: "synced"},
		write(2, "c"),
		write(3, "d"),
		write(3, "."), // back to an earlier state
		{Kind: statex.Discard, Length: statex.BlockSize},
	}))
	must(t, os.WriteFile("log", log.Bytes(), 0o600))
	must(t, os.WriteFile("base", blocks("...."), 0o600))
	c, err := cache.OpenAt(t.TempDir())
	must(t, err)
	t.Cleanup(func() { must(t, c.Close()) })
	return c, Options{Log: "log", Base: "base", Out: "out", Budget: 100}
}

func qemuImg(t *testing.T, args ...string) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs qemu-img")
	}
	if out, err := exec.CommandContext(t.Context(), "qemu-img", args...).CombinedOutput(); err != nil {
		t.Fatalf("qemu-img %v: %v\n%s", args, err, out)
	}
}

// readStates gives a line for each record of an index, with its image's blocks as QEMU reads them.
func readStates(t *testing.T, index string) []string {
	t.Helper()
	text, err := os.ReadFile(index)
	must(t, err)
	var lines []string
	for line := range bytes.Lines(text) {
		var r record
		must(t, json.Unmarshal(line, &r))
		qemuImg(t, "convert", filepath.Join(filepath.Dir(index), r.Dir, "crash.qcow2"), "raw")
		raw, err := os.ReadFile("raw")
		must(t, err)
		var s string
		for block := range slices.Chunk(raw, statex.BlockSize) {
			s += string(max(block[0], ' '))
		}
		s = fmt.Sprintf("[%s] at %d %s", s, r.Position, r.Mark)
		if r.Torn != nil {
			s += fmt.Sprintf("torn %d", r.Torn.Entry)
		}
		for _, l := range r.Lost {
			s += fmt.Sprintf(" lost %d", l.Entry)
		}
		lines = append(lines, strings.TrimSpace(s))
	}
	return lines
}

func TestStates(t *testing.T) {
	all := []string{
		"[....] at 0",
		"[a...] at 0 torn 0",
		"[ab..] at 1",
		"[abc.] at 4 synced",
		"[abcd] at 5 synced",
		"[ bc.] at 7 synced",
		"[ab.d] at 5 synced lost 3",
		"[ b..] at 7 synced lost 3",
		"[ bcd] at 7 synced lost 5",
	}
	for _, c := range []struct {
		name                        string
		base                        string
		lose, budget, kept, leftOut int
	}{
		{"in order", "base", 0, 100, 6, 0},
		{"one lost", "base", 1, 100, 9, 0},
		{"qcow2 base, and just enough budget", "base.qcow2", 1, 3, 9, 0},
		{"small budget", "base", 1, 1, 7, 3},
		{"no budget", "base", 1, 0, 6, 6},
	} {
		t.Run(c.name, func(t *testing.T) {
			store, o := setUp(t)
			qemuImg(t, "convert", "-O", "qcow2", "base", "base.qcow2")
			o.Base, o.Lose, o.Budget = c.base, c.lose, c.budget
			sum, err := Run(t.Context(), store, o)
			must(t, err)
			if got := readStates(t, sum.Index); !slices.Equal(got, all[:c.kept]) {
				t.Errorf("kept\n%s", strings.Join(got, "\n"))
			}
			if sum.Kept != c.kept || sum.InOrder != 6 || sum.LeftOut.Int64() != int64(c.leftOut) || sum.Writes != 4 {
				t.Errorf("summary %+v", sum)
			}
			if names, err := os.ReadDir(o.Out); err != nil || len(names) != c.kept+1 {
				t.Errorf("the folder holds %v; error %v", names, err)
			}
			if base, err := os.ReadFile("base"); err != nil || !bytes.Equal(base, blocks("....")) {
				t.Errorf("the base changed; error %v", err)
			}
		})
	}
}

func TestIndexFormat(t *testing.T) {
	c, o := setUp(t)
	o.Lose = 1
	_, err := Run(t.Context(), c, o)
	must(t, err)
	got, err := os.ReadFile("out/states.jsonl")
	must(t, err)
	for _, want := range []string{
		`{"version":1,"dir":"state-000001","position":0,"torn":{"entry":0,"offset":0,"length":8192,"blocks":2,"missing":1},"lost":[]}`,
		`{"version":1,"dir":"state-000006","position":5,"mark":"synced","lost":[{"entry":3,"offset":8192,"length":4096,"blocks":1,"missing":1}]}`,
	} {
		if !strings.Contains(string(got), want+"\n") {
			t.Errorf("no line %s in\n%s", want, got)
		}
	}
}

func TestLogThroughAPipe(t *testing.T) {
	c, o := setUp(t)
	log, err := os.ReadFile(o.Log)
	must(t, err)
	r, w, err := os.Pipe()
	must(t, err)
	written := make(chan error, 1)
	go func() {
		_, err := w.Write(log)
		written <- errors.Join(err, w.Close())
	}()
	o.Log = fmt.Sprintf("/dev/fd/%d", r.Fd())
	sum, err := Run(t.Context(), c, o)
	must(t, errors.Join(err, r.Close(), <-written))
	if sum.Kept != 6 {
		t.Errorf("kept %d states", sum.Kept)
	}
}

func TestBadInputLeavesNoOutput(t *testing.T) {
	for want, spoil := range map[string]func() error{
		"cannot read the log":          func() error { return os.Remove("log") },
		"cannot use the image base":    func() error { return os.Remove("base") },
		"0 bytes do not hold":          func() error { return os.Truncate("log", 0) },
		"entry 0 of 7, at byte 512":    func() error { return os.Truncate("log", 5000) },
		"not a dm-log-writes log":      func() error { return os.WriteFile("log", blocks("x"), 0o600) },
		"entry 4 changes 4096 bytes":   func() error { return os.Truncate("base", 3*statex.BlockSize) },
		"cannot use the output folder": func() error { return os.WriteFile("out", nil, 0o600) },
	} {
		t.Run(want, func(t *testing.T) {
			c, o := setUp(t)
			must(t, spoil())
			_, err := Run(t.Context(), c, o)
			if !usage.Is(err) || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
			if info, err := os.Stat(o.Out); err == nil && info.IsDir() {
				t.Error("the output folder was made")
			}
		})
	}
}

func TestEarlierOutputIsNeverOverwritten(t *testing.T) {
	c, o := setUp(t)
	sum, err := Run(t.Context(), c, o)
	must(t, err)
	for _, taken := range []string{indexName, "state-000000"} {
		_, err = Run(t.Context(), c, o)
		if !usage.Is(err) || !strings.Contains(err.Error(), "already holds "+taken+",") {
			t.Errorf("got %v", err)
		}
		must(t, os.RemoveAll(sum.Index))
	}
}

func TestInterruptedRunLeavesAPartialIndex(t *testing.T) {
	c, o := setUp(t)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	o.Progress = func(kept int) {
		if kept == 2 {
			cancel()
		}
	}
	if _, err := Run(ctx, c, o); !errors.Is(err, context.Canceled) {
		t.Fatalf("got %v", err)
	}
	if got := readStates(t, filepath.Join(o.Out, partialName)); len(got) != 2 {
		t.Errorf("the partial index holds %q", got)
	}
	if _, err := os.Stat(filepath.Join(o.Out, indexName)); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the index passes for complete; error %v", err)
	}
}

// A QEMU that is killed leaves a log that ends inside an entry or before one, or that has a gap.
func TestACutOffLogGivesTheStatesOfItsWholeEntries(t *testing.T) {
	// The superblock, the write of two blocks, the flush and the mark come before the entry that writes "c".
	const entry = 4*512 + 2*statex.BlockSize
	for name, cut := range map[string]func(log []byte) []byte{
		"before a header": func(log []byte) []byte { return log[:entry] },
		"in a header":     func(log []byte) []byte { return log[:entry+100] },
		"in the data":     func(log []byte) []byte { return log[:entry+1000] },
		"a gap":           func(log []byte) []byte { clear(log[entry:][:512+statex.BlockSize]); return log },
	} {
		t.Run(name, func(t *testing.T) {
			c, o := setUp(t)
			log, err := os.ReadFile(o.Log)
			must(t, err)
			must(t, os.WriteFile(o.Log, cut(log), 0o600))
			sum, err := Run(t.Context(), c, o)
			must(t, err)
			states := readStates(t, sum.Index)
			if sum.CutOff != 4 || len(states) != 3 || !strings.HasPrefix(states[2], "[ab..]") {
				t.Errorf("%d entries are cut off, and the states are %q", sum.CutOff, states)
			}
		})
	}
}
