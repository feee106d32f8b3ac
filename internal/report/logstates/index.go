package logstates

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/powercut/powercut/internal/usage"
	"github.com/powercut/powercut/statex"
)

const (
	indexName    = "states.jsonl"
	partialName  = indexName + ".partial"
	indexVersion = 1
)

// record is one line of the index. docs/states.md describes it for users; a change to the
// meaning of a field needs a new indexVersion.
type record struct {
	Version  int    `json:"version"`
	Dir      string `json:"dir"`
	Position int    `json:"position"`
	Mark     string `json:"mark,omitempty"`
	Torn     *loss  `json:"torn,omitempty"`
	Lost     []loss `json:"lost"`
	Check    string `json:"check,omitempty"`
}

type loss struct {
	Entry   int   `json:"entry"`
	Discard bool  `json:"discard,omitempty"`
	Disk    int   `json:"disk,omitempty"` // from 1, where there are several
	Offset  int64 `json:"offset"`
	Length  int64 `json:"length"`
	Blocks  int   `json:"blocks"`
	Missing int   `json:"missing"`
}

// index grows under partialName, and takes indexName once every state is in it.
type index struct {
	path    string
	file    *os.File
	entries []statex.Entry
	marks   []int // the positions of the marks in entries, ascending
	records int
}

// createIndex claims dir for one run.
func createIndex(dir string, entries []statex.Entry) (*index, error) {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return nil, errOutput(err)
	}
	f, err := os.OpenFile(filepath.Join(dir, partialName), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, fs.ErrExist) {
		return nil, errTaken(dir, partialName)
	}
	if err != nil {
		return nil, errOutput(err)
	}
	x := &index{path: filepath.Join(dir, indexName), file: f, entries: entries}
	// Look for a finished index after the claim, since another run could have finished just before it.
	if _, err := os.Lstat(x.path); err == nil {
		return nil, errors.Join(errTaken(dir, indexName), x.close(false))
	}
	for i, e := range entries {
		if e.Kind == statex.Mark {
			x.marks = append(x.marks, i)
		}
	}
	return x, nil
}

// errOutput blames the user for a path that cannot be a folder, but not for a full disk.
func errOutput(err error) error {
	err = fmt.Errorf("cannot use the output folder: %w", err)
	if errors.Is(err, syscall.ENOTDIR) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist) {
		return usage.Wrap(err)
	}
	return err
}

func (x *index) add(name string, state statex.State, check string) error {
	r := record{Version: indexVersion, Dir: name, Position: state.Position(), Lost: []loss{}, Check: check}
	if passed, _ := slices.BinarySearch(x.marks, r.Position); passed > 0 {
		r.Mark = x.entries[x.marks[passed-1]].Label
	}
	if torn, ok := state.Torn(); ok {
		r.Torn = new(x.describe(torn, state))
	}
	for _, l := range state.Lost() {
		r.Lost = append(r.Lost, x.describe(l, state))
	}
	x.records++
	return json.NewEncoder(x.file).Encode(r)
}

func (x *index) describe(l statex.Loss, state statex.State) loss {
	e := x.entries[l.Entry]
	described := loss{Entry: l.Entry, Discard: e.Kind == statex.Discard, Offset: e.Offset, Length: e.Length,
		Blocks: l.Of, Missing: l.Blocks}
	if state.Disks() > 1 {
		described.Disk = e.Disk + 1
	}
	return described
}

// close leaves an incomplete index under partialName, if it describes any folder.
func (x *index) close(complete bool) error {
	if err := x.file.Close(); err != nil {
		return err
	}
	switch {
	case complete:
		return os.Rename(x.file.Name(), x.path)
	case x.records == 0:
		return os.Remove(x.file.Name())
	}
	return nil
}
