package engine

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/powercut/powercut/internal/source/jlang"
	"github.com/powercut/powercut/internal/usage"
	"github.com/powercut/powercut/workload"
)

// ErrNoFileSystem marks a workload for which neither the user nor its header names a file system that this machine has.
var ErrNoFileSystem = errors.New("no file system to run it on")

// Item is one workload file of a batch.
type Item struct {
	Name     string
	Header   workload.Header
	Workload *workload.Workload // nil if Err is not
	// Listed says that a folder brought it in. Such a file is skipped if it has no file system,
	// or if that lacks one of its operations.
	Listed bool

	Result *Result
	Err    error
}

// Skipped says that Err is no fault of anyone's.
func (it Item) Skipped() bool {
	return it.Listed && (errors.Is(it.Err, workload.ErrUnsupported) || errors.Is(it.Err, ErrNoFileSystem))
}

// Load reads each file, and the .pcw and j-lang files of each folder. Its error names all that are wrong.
func Load(paths []string, ioctls workload.Ioctls) ([]Item, error) {
	items := List(paths)
	for i, it := range items {
		items[i] = it.Read(ioctls)
	}
	if err := Faults(items); err != nil {
		return nil, err
	}
	return items, nil
}

// List returns the files that Load would read, with only their headers read. What cannot be read is an item with Err.
func List(paths []string) []Item {
	var items []Item
	for _, path := range paths {
		files, listed := []string{path}, false
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			listed = true
			if files, err = workloadsIn(path); err != nil {
				items = append(items, Item{Name: path, Err: err})
			}
		}
		for _, file := range files {
			header, err := workload.ReadHeader(file)
			items = append(items, Item{Name: file, Header: header, Listed: listed, Err: err})
		}
	}
	return items
}

func workloadsIn(dir string) ([]string, error) {
	entries, err := os.ReadDir(dir)
	if err != nil {
		return nil, err
	}
	var files []string
	for _, e := range entries {
		// Names that start with a dot are editors' and file managers' own.
		pcw := strings.EqualFold(filepath.Ext(e.Name()), ".pcw") && !strings.HasPrefix(e.Name(), ".")
		if (pcw || jlang.Named(e.Name())) && !e.IsDir() {
			files = append(files, filepath.Join(dir, e.Name()))
		}
	}
	if len(files) == 0 {
		return nil, fmt.Errorf("%s holds no .pcw file, and none named like j-lang1", dir)
	}
	return files, nil
}

// Read returns an item of List with its operations, or with the reason why they cannot be read.
func (it Item) Read(ioctls workload.Ioctls) Item {
	if it.Err == nil {
		it.Workload, it.Err = readWorkload(it.Name, ioctls)
	}
	return it
}

// Faults names all items that could not be read and are not skipped. It is nil if there are none.
func Faults(items []Item) error {
	var errs []error
	for _, it := range items {
		if !it.Skipped() {
			errs = append(errs, it.Err)
		}
	}
	if err := errors.Join(errs...); err != nil {
		return usage.Wrap(err)
	}
	return nil
}

// readWorkload tries .pcw first, since j-lang's headings are comments that a .pcw file may have.
func readWorkload(path string, ioctls workload.Ioctls) (*workload.Workload, error) {
	w, err := workload.ReadFile(path, ioctls)
	// A fault in a line shows that the file is regular and within the size limit.
	if fault, ok := errors.AsType[*workload.Error](err); ok && fault.Line > 0 {
		text, readErr := os.ReadFile(path)
		if readErr == nil && (jlang.Named(path) || jlang.Detect(text)) {
			return jlang.Parse(path, text)
		}
	}
	return w, err
}
