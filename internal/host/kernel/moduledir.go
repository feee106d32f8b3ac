package kernel

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/powercut/powercut/internal/host/cache"
)

const (
	builtinList = "modules.builtin"
	orderList   = "modules.order"
)

var moduleSuffix = regexp.MustCompile(`\.ko(\.xz|\.zst|\.gz)?$`)

// layout says how a kernel's modules are kept.
type layout int

const (
	monolithic layout = iota // nothing is known, so everything is taken to be built in
	installed                // lib/modules/RELEASE
	unpacked                 // the same in the cache, where it cannot change
	buildTree
)

type moduleDir struct {
	path   string
	layout layout
}

// files lists the loadable modules, in an order that depends only on the folder's contents.
func (d moduleDir) files() ([]string, error) {
	var files []string
	if d.layout == monolithic {
		return nil, nil
	}
	if d.layout == buildTree {
		lines, err := d.list(orderList)
		for _, line := range lines {
			// Since Linux 6.2 the list names objects. A module can be listed and not yet linked.
			if file := filepath.Join(d.path, strings.TrimSuffix(line, filepath.Ext(line))+".ko"); exists(file) {
				files = append(files, file)
			}
		}
		return files, err
	}
	// modules.order would miss what DKMS installed.
	err := filepath.WalkDir(d.path, func(path string, _ fs.DirEntry, err error) error {
		if err == nil && moduleSuffix.MatchString(filepath.Base(path)) {
			files = append(files, path)
		}
		return err
	})
	return files, err
}

// list returns the lines of one of kbuild's lists; an absent one is empty.
func (d moduleDir) list(name string) ([]string, error) {
	if d.layout == monolithic {
		return nil, nil
	}
	text, err := os.ReadFile(filepath.Join(d.path, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return strings.Fields(string(text)), err
}

// stamps identifies the modules, as far as they can change apart from the image.
func (d moduleDir) stamps() ([]string, error) {
	stamps := []string{d.path}
	if d.layout == monolithic || d.layout == unpacked {
		return stamps, nil
	}
	files, err := d.files()
	if err != nil {
		return nil, err
	}
	for _, file := range files {
		stamp, err := cache.FileStamp(file)
		if err != nil {
			return nil, err
		}
		stamps = append(stamps, stamp)
	}
	return stamps, nil
}

// moduleName returns the kernel's spelling of a module's name or path.
func moduleName(path string) string {
	return strings.ReplaceAll(moduleSuffix.ReplaceAllString(filepath.Base(path), ""), "-", "_")
}
