package workload

import (
	"reflect"
	"strings"
	"testing"
)

func TestHeader(t *testing.T) {
	plain := Header{FS: []string{"ext4", "f2fs"}, Mkfs: "-O fast_commit -b 4096", Mount: "sync,commit=1"}
	for text, want := range map[string]Header{
		"# fs: ext4 f2fs\n# mkfs: -O fast_commit -b 4096\n# mount: sync,commit=1\nsync\n":                plain,
		"\ufeff#FS:Ext4,F2FS\r\n  ## Mkfs :\t-O fast_commit\u00a0-b 4096 \r\n#mount: sync,commit=1\r\n":  plain,
		"# fs: ext4 or f2fs (both have it)\r# mkfs: '-O fast_commit -b 4096'\r# mount: -o sync,commit=1": plain,
		"# fs: ext4\n# mkfs: -O fast_commit # needed\n# mount: sync\nsync\n" +
			"# fs: f2fs, ext4\n# mkfs: -b 4096\n# mount: -ocommit=1\n": plain,
		"# fs: any\n# mkfs: none\n# mount: defaults\n# mount:\n":      {},
		"# the fs: ext4\n# fsync: no\nsync # mount: ro\n# mount it\n": {},
		"# Disks: raid1 (two)\n# disks: missing=2\n":                  {Disks: "raid1,missing=2"},
		`# mkfs: -L "a #b" {device} 128m # small`:                     {Mkfs: `-L "a #b" {device} 128m`},
	} {
		got, err := ParseHeader("w", []byte(text))
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q gives %+v, %v; want %+v", text, got, err, want)
		}
	}
}

func FuzzHeader(f *testing.F) {
	f.Add("# fs: ext4, xfs\n# mkfs: -L \"a #b\" (why)\n# mount: -o ro\n# disks: raid1,missing=2\n")
	f.Fuzz(func(t *testing.T, text string) {
		h, err := ParseHeader("w", []byte(text))
		if all := strings.Join(h.FS, "") + h.Mkfs + h.Mount + h.Disks; err == nil && strings.ContainsAny(all, "\r\n") {
			t.Errorf("a value spans lines: %+v", h)
		}
	})
}
