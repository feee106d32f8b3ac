package kernel

import (
	"bytes"
	"debug/elf"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// moduleFile is a module with what its .modinfo section says. Names are in the kernel's spelling.
type moduleFile struct {
	data    []byte
	depends []string
	// before and after are soft dependencies: names or aliases, which need not exist.
	before, after []string
	aliases       []string
	release       string // of the kernel that it was built for
}

func readModule(path string) (*moduleFile, error) {
	packed, err := os.ReadFile(path)
	if err != nil {
		return nil, unreadable(err)
	}
	m, err := parseModule(packed)
	switch {
	case errors.Is(err, exec.ErrNotFound):
		return nil, fmt.Errorf("cannot unpack %s: %w", path, err)
	case err != nil:
		return nil, fmt.Errorf("%w: %s is not a kernel module: %w", ErrBadKernel, path, err)
	}
	return m, nil
}

func parseModule(packed []byte) (*moduleFile, error) {
	data, err := decompress(packed)
	if err != nil {
		return nil, err
	}
	f, err := elf.NewFile(bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	section := f.Section(".modinfo")
	if section == nil {
		return nil, errors.New("it has no .modinfo section")
	}
	info, err := section.Data()
	if err != nil {
		return nil, err
	}
	m := &moduleFile{data: data}
	if _, magic, ok := strings.Cut("\x00"+string(info), "\x00vermagic="); ok {
		m.release, _, _ = strings.Cut(magic, " ")
	}
	for field := range strings.SplitSeq(strings.ReplaceAll(string(info), "-", "_"), "\x00") {
		switch key, value, _ := strings.Cut(field, "="); key {
		case "depends":
			m.depends = strings.FieldsFunc(value, func(r rune) bool { return r == ',' })
		case "alias":
			m.aliases = append(m.aliases, value)
		case "softdep":
			m.addSoftDependencies(value)
		}
	}
	return m, nil
}

// addSoftDependencies reads "pre: a b post: c". Like modprobe, it ignores names before either label.
func (m *moduleFile) addSoftDependencies(value string) {
	var list *[]string
	for word := range strings.FieldsSeq(value) {
		switch {
		case word == "pre:":
			list = &m.before
		case word == "post:":
			list = &m.after
		case list != nil:
			*list = append(*list, word)
		}
	}
}
