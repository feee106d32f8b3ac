package specs

import (
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/powercut/powercut/specs/syzlang"
)

// maxImportSize bounds all the files of one folder that were written for syzkaller.
const maxImportSize = 8 << 20

// constSuffixes are what may follow NAME in the name of the .const file of NAME.txt. The first that exists counts.
var constSuffixes = []string{".txt.const", ".const", "_" + syzlang.Arch + ".const"}

// readImports reads each NAME.txt that has a .const file, which marks it as written for syzkaller.
// It notes the other files of either kind, since the user may have meant them to be read.
func (f *folder) readImports() error {
	entries, err := fs.ReadDir(f.root, ".")
	if err != nil {
		return fileError(f.dir, err)
	}
	var names []string
	for _, entry := range entries {
		if !entry.IsDir() && !strings.HasPrefix(entry.Name(), ".") {
			names = append(names, entry.Name())
		}
	}
	total := 0
	for _, name := range names {
		stem, isText := strings.CutSuffix(name, ".txt")
		suffix := slices.IndexFunc(constSuffixes, func(s string) bool { return slices.Contains(names, stem+s) })
		if !isText || suffix < 0 {
			continue
		}
		constName := stem + constSuffixes[suffix]
		for _, part := range []string{name, constName} {
			if f.texts[part], err = readUpTo(f.root, part, maxImportSize); err != nil {
				return fileError(f.file(part), err)
			}
			if total += len(f.texts[part]); total > maxImportSize {
				return fileError(f.dir,
					fmt.Errorf("its descriptions and .const files are larger than the limit of %d MiB", maxImportSize>>20))
			}
		}
		f.imports = append(f.imports, syzlang.Import{
			File: f.file(name), Text: f.texts[name], ConstFile: f.file(constName), ConstText: f.texts[constName]})
	}
	f.noteUnread(names)
	return nil
}

func (f *folder) noteUnread(names []string) {
	for _, name := range names {
		skipped := syzlang.Skipped{File: f.file(name), Name: "the whole file"}
		switch _, read := f.texts[name]; {
		case read || name == ioctlsFile:
			continue
		case strings.HasSuffix(name, ".txt"):
			skipped.Reason = "if it holds descriptions, put " + name + ".const beside it, even an empty one"
		case strings.HasSuffix(name, ".const"):
			skipped.Reason = "it is the .const file of no description here"
		default:
			continue
		}
		f.unread = append(f.unread, skipped)
	}
}

// describe returns inherited with the descriptions of the folder.
func (f *folder) describe(inherited *syzlang.Description) (*syzlang.Description, error) {
	own := f.texts[ioctlsFile]
	if slices.ContainsFunc(f.imports, func(i syzlang.Import) bool { return i.File == f.file(ioctlsFile) }) {
		own = ""
	}
	return inherited.Extend(f.file(ioctlsFile), own, f.imports...)
}

// Skipped lists what powercut does not use of the files that were written for syzkaller.
func (s *Spec) Skipped() (skipped []syzlang.Skipped) {
	for _, f := range s.chain {
		skipped = append(skipped, f.unread...)
	}
	return append(skipped, s.ioctls.Skipped...)
}

// WhySkipped returns an error that explains it if the spec lacks an ioctl because its description was skipped.
func (s *Spec) WhySkipped(name string) error {
	if s.ioctls.Call(name) != nil {
		return nil
	}
	return s.ioctls.WhySkipped(name)
}

// Unvetted lists the imported ioctls that have no [[ioctl]] table. Nothing says that they are safe to
// issue, or what they do, so they are generated only where the user names them.
func (s *Spec) Unvetted() (names []string) {
	for _, call := range s.ioctls.Calls {
		if s.doc.unvetted(call) {
			names = append(names, call.Name)
		}
	}
	return names
}

func (d *document) unvetted(call *syzlang.Call) bool {
	return call.Imported && d.ioctl(call.Name).Name == ""
}

// undescribed is the error for a name in spec.toml that is no call.
func undescribed(ioctls *syzlang.Description, name string) error {
	if err := ioctls.WhySkipped(name); err != nil {
		return err
	}
	return fmt.Errorf("%s does not describe the ioctl %q, nor does a NAME.txt that has a .const file", ioctlsFile, name)
}
