package initramfs

import (
	"bufio"
	"debug/elf"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Own is what a spec brings itself. It comes before the host's programs and libraries.
type Own struct {
	Scripts map[string]string // texts, by name
	Folders []string          // each may have bin/, lib/ and modules/; the first that has a name counts
}

// Find returns the file of a program, the spec's or else the host's. That of a script of the spec's is "".
func (o Own) Find(program string) (string, error) {
	if _, ok := o.Scripts[program]; ok {
		return "", nil
	}
	if path := firstFile(o.dirs("bin"), program); path != "" {
		return path, nil
	}
	return LookPath(program)
}

// ModuleDirs lists the folders that may hold kernel modules.
func (o Own) ModuleDirs() []string { return o.dirs("modules") }

func (o Own) dirs(name string) (dirs []string) {
	for _, folder := range o.Folders {
		dirs = append(dirs, filepath.Join(folder, name))
	}
	return dirs
}

func firstFile(dirs []string, name string) string {
	for _, dir := range dirs {
		path := filepath.Join(dir, name)
		if info, err := os.Stat(path); err == nil && info.Mode().IsRegular() && name == filepath.Base(name) {
			return path
		}
	}
	return ""
}

// compiled returns the programs that are no scripts, and all the libraries that they need.
func (o Own) compiled() (files, error) {
	found := files{}
	for _, dir := range o.dirs("bin") {
		entries, err := os.ReadDir(dir)
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
		for _, entry := range entries {
			_, script := o.Scripts[entry.Name()]
			if path := firstFile(o.dirs("bin"), entry.Name()); path != "" && !script {
				found["bin/"+entry.Name()] = path
			}
		}
	}
	dirs := slices.Concat(o.dirs("lib"), filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")),
		[]string{"/usr/local/lib", "/lib/x86_64-linux-gnu", "/usr/lib/x86_64-linux-gnu",
			"/lib64", "/usr/lib64", "/usr/lib"})
	for _, name := range found.names() {
		if err := found.addNeeded(found[name], dirs); err != nil {
			return nil, err
		}
	}
	return found, nil
}

// addNeeded reads the names of a file's libraries from its header. Asking the
// loader would run code on the host that the file chooses, and a spec may be anyone's.
func (f files) addNeeded(path string, dirs []string) error {
	program, err := elf.Open(path)
	if err != nil {
		return nil //nolint:nilerr // a file of data needs nothing
	}
	defer program.Close()
	needed, err := program.ImportedLibraries()
	if err != nil {
		return fmt.Errorf("cannot list the libraries of %s: %w", path, err)
	}
	for _, name := range needed {
		if f["lib/"+name] != "" {
			continue
		}
		f["lib/"+name] = firstFile(dirs, name)
		if f["lib/"+name] == "" {
			return fmt.Errorf("%s needs the library %s, which is neither in the spec's lib/ nor on this machine",
				path, name)
		}
		if err := f.addNeeded(f["lib/"+name], dirs); err != nil {
			return err
		}
	}
	return nil
}

// interpreters returns the programs that a script's first line names.
func interpreters(script string) []string {
	line, _, _ := strings.Cut(script, "\n")
	line, isScript := strings.CutPrefix(line, "#!")
	words := strings.Fields(line)
	switch {
	case !isScript || len(words) == 0:
		return nil
	case filepath.Base(words[0]) == "env" && len(words) == 2:
		return []string{"env", words[1]}
	}
	return []string{filepath.Base(words[0])}
}

// firstLine is empty for a file that cannot be read, which shows when it is packed.
func firstLine(path string) string {
	const most = 256 // as much as the kernel looks at
	f, err := os.Open(path)
	if err != nil {
		return ""
	}
	defer f.Close()
	line, _ := bufio.NewReaderSize(f, most).ReadSlice('\n')
	return string(line)
}
