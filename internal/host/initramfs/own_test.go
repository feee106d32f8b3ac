package initramfs

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/powercut/powercut/internal/host/kernel/kerneltest"
)

func TestOwnPrograms(t *testing.T) {
	program, err := os.ReadFile("/bin/true")
	if err != nil {
		t.Fatal(err)
	}
	contents, c := sample(t), openCache(t)
	folder := kerneltest.Files{"bin/mkfs.ext4": program}.Write(t, t.TempDir())
	contents.Own = Own{Scripts: map[string]string{"mine": "#!/usr/bin/env sh\n"}, Folders: []string{folder}}
	image, archive := build(t, c, contents)
	dir, infos := unpack(t, archive)
	for _, name := range []string{"bin/mine", "bin/env", "bin/sh", "lib/libc.so.6"} {
		if infos[name].Mode&0o111 == 0 {
			t.Errorf("%s is missing, or cannot run", name)
		}
	}
	if got, _ := os.ReadFile(filepath.Join(dir, "bin/mkfs.ext4")); string(got) != string(program) {
		t.Error("the host's program hides the spec's")
	}
	contents.Own.Scripts["mine"] += "exit 1\n"
	if changed, _ := build(t, c, contents); changed.Key == image.Key {
		t.Error("a changed script keeps the key")
	}
}
