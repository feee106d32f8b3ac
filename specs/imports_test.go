package specs_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/workload"
)

func importing() map[string]string {
	return map[string]string{
		"a/spec.toml": "extends = 'btrfs'\n[[ioctl]]\nname = 'VETTED'\n",
		"a/mine.txt": "\ufeffioctl$VETTED(fd fd, cmd const[ONE], arg ptr[in, key])\r\nioctl$BARE(fd fd, cmd const[2])\r\n" +
			"ioctl$HALT(fd fd, cmd const[3]) (disabled)\r\nioctl$BTRFS_IOC_SYNC(fd fd, cmd const[4])\r\n",
		"a/mine.txt.const":    "arches = amd64\nONE = 1\n",
		"a/types.txt":         "type key array[int8, SIZE]",
		"a/types_amd64.const": "SIZE = 2",
		"a/notes.txt":         "Not a description (at all",
	}
}

func TestImportedDescriptions(t *testing.T) {
	spec := loadSpec(t, "a", writeFiles(t, importing()))
	var skipped []string
	for _, s := range spec.Skipped() {
		skipped = append(skipped, filepath.Base(s.File)+" "+s.Name)
	}
	want := []string{"notes.txt the whole file", "mine.txt ioctl$HALT", "mine.txt ioctl$BTRFS_IOC_SYNC"}
	if !slices.Equal(skipped, want) {
		t.Errorf("skipped %q", skipped)
	}
	// A worker and a replay load the spec from its Files.
	for _, spec := range []*specs.Spec{spec, loadSpec(t, "a", writeFiles(t, spec.Files()))} {
		weights := map[string]int{}
		for _, call := range spec.Generation().Calls {
			weights[call.Name] = call.Weight
		}
		if weights["VETTED"] != 10 || weights["BARE"] != 0 || !slices.Equal(spec.Unvetted(), []string{"BARE"}) {
			t.Errorf("weights %v, unvetted %v", weights, spec.Unvetted())
		}
		w, err := workload.Parse("w", []byte("ioctl VETTED . arg=`00ff`\nioctl BTRFS_IOC_SYNC ."), spec.Ioctls())
		if err != nil || string(w.Ops[0].Call.Buffers[0]) != "\x00\xff" || w.Ops[1].Call.Request != 0x9408 {
			t.Fatalf("got %v, %v", w, err)
		}
	}
	_, err := workload.Parse("w", []byte("ioctl halt ."), spec.Ioctls())
	if err == nil || !strings.Contains(err.Error(), `mine.txt:3 was skipped: it is marked "disabled"`) {
		t.Errorf("got %v", err)
	}
}

func TestIoctlsFileWithConstFileIsImported(t *testing.T) {
	spec := loadSpec(t, "a", writeFiles(t, map[string]string{"a/spec.toml": minimal,
		"a/ioctls.txt": "getpid() pid\nioctl$X(fd fd, cmd const[X])", "a/ioctls.txt.const": "X = 1"}))
	if !slices.Equal(spec.Unvetted(), []string{"X"}) || len(spec.Skipped()) != 1 {
		t.Errorf("unvetted %v, skipped %v", spec.Unvetted(), spec.Skipped())
	}
}

func TestFaultsBesideImportedDescriptions(t *testing.T) {
	for _, c := range []struct{ file, text, want string }{
		{"types.txt", "\ntype key array[int8", "types.txt:2: expected"},
		{"mine.txt.const", "\nONE 1", "mine.txt.const:2: syntax error"},
		{"ioctls.txt", "\nioctl$OWN(fd fd, cmd const[ONE], arg ptr[in, kye])", "ioctls.txt:2: unknown or unsupported type kye"},
		{"spec.toml", "extends = 'btrfs'\n[[ioctl]]\nname = 'HALT'", "spec.toml:2: the ioctl HALT of "},
		{"types.txt", strings.Repeat("\n", 8<<20+1), "larger than the limit"},
	} {
		files := importing()
		files["a/"+c.file] = c.text
		if _, err := specs.Load(writeFiles(t, files)); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v\nwant %s", err, c.want)
		}
	}
}
