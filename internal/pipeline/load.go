package pipeline

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/powercut/powercut/internal/jlang"
	"github.com/powercut/powercut/workload"
)

// Item is one workload file of a batch.
type Item struct {
	Name     string
	Workload *workload.Workload // nil if Err is not
	// Listed says that a folder brought it in. Such a file is skipped if the file system lacks one of its operations.
	Listed bool

	Result *Result
	Err    error
}

// Skipped says that Err is no fault of anyone's.
func (it Item) Skipped() bool { return it.Listed && errors.Is(it.Err, workload.ErrUnsupported) }

// Load reads each file, and the .pcw and j-lang files of each folder. Its error names all that are wrong.
func Load(paths []string, ioctls workload.Ioctls) ([]Item, error) {
	var items []Item
	var errs []error
	add := func(name string, listed bool) {
		it := Item{Name: name, Listed: listed}
		if it.Workload, it.Err = readWorkload(name, ioctls); !it.Skipped() {
			errs = append(errs, it.Err)
		}
		items = append(items, it)
	}
	for _, path := range paths {
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			add(path, false)
			continue
		}
		entries, err := os.ReadDir(path)
		before := len(items)
		for _, e := range entries {
			// Names that start with a dot are editors' and file managers' own.
			pcw := strings.EqualFold(filepath.Ext(e.Name()), ".pcw") && !strings.HasPrefix(e.Name(), ".")
			if (pcw || jlang.Named(e.Name())) && !e.IsDir() {
				add(filepath.Join(path, e.Name()), true)
			}
		}
		if err == nil && len(items) == before {
			err = fmt.Errorf("%s holds no .pcw file, and none named like j-lang1", path)
		}
		errs = append(errs, err)
	}
	if err := errors.Join(errs...); err != nil {
		return nil, InputError{err}
	}
	return items, nil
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
