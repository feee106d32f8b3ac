package initramfs

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"

	"github.com/u-root/u-root/pkg/cpio"

	"github.com/powercut/powercut/internal/host/kernel"
)

func writeArchive(file string, executables files, scripts map[string]string, modules []kernel.Module) error {
	records := skeleton()
	for _, name := range executables.names() {
		data, err := os.ReadFile(executables[name])
		if err != nil {
			return fmt.Errorf("the guest's /%s: %w", name, err)
		}
		records = append(records, parents(name)...)
		records = append(records, cpio.StaticRecord(data, cpio.Info{Name: name, Mode: cpio.S_IFREG | 0o755}))
	}
	for _, name := range slices.Sorted(maps.Keys(scripts)) {
		records = append(records, cpio.StaticFile("bin/"+name, scripts[name], 0o755))
	}
	for i, module := range modules {
		name := fmt.Sprintf("modules/%03d-%s.ko", i, module.Name)
		records = append(records, cpio.StaticRecord(module.Data, cpio.Info{Name: name, Mode: cpio.S_IFREG | 0o644}))
	}

	f, err := os.Create(file)
	if err != nil {
		return err
	}
	// This writer skips a name that it has written already, such as a shared parent folder.
	w := cpio.Newc.Writer(f)
	err = cpio.WriteRecords(w, records)
	if err == nil {
		err = cpio.WriteTrailer(w)
	}
	return errors.Join(err, f.Close())
}

func skeleton() []cpio.Record {
	var records []cpio.Record
	for _, dir := range []string{"bin", "dev", "etc", "lib", "mnt", "modules", "proc", "run", "sys", "usr",
		"usr/local"} {
		records = append(records, cpio.Directory(dir, 0o755))
	}
	records = append(records, cpio.Directory("tmp", 0o1777), cpio.CharDev("dev/console", 0o600, 5, 1))
	for _, alias := range []string{"sbin", "usr/bin", "usr/sbin", "usr/local/bin"} {
		records = append(records, cpio.Symlink(alias, "/bin"))
	}
	for _, alias := range libAliases() {
		records = append(records, cpio.Symlink(alias, "/lib"))
	}
	return records
}

// parents returns the folders above name, outermost first. The kernel does not make them itself.
func parents(name string) []cpio.Record {
	var records []cpio.Record
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		records = append(records, cpio.Directory(dir, 0o755))
	}
	slices.Reverse(records)
	return records
}
