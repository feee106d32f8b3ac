package specs

import (
	"errors"
	"io/fs"
	"testing"

	"github.com/powercut/powercut/workload"
)

func FuzzSpec(f *testing.F) {
	set, err := Load()
	if err != nil {
		f.Fatal(err)
	}
	for _, name := range set.Names() {
		text, err := fs.ReadFile(builtIn, name+"/"+specFile)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(string(text), "-O a,^b -Ec=1")
	}
	ioctls := set.specs["btrfs"].ioctls
	f.Fuzz(func(t *testing.T, text, options string) {
		doc := &document{}
		if err := doc.extend(specFile, text, ioctls); err != nil {
			if _, ok := errors.AsType[*workload.Error](err); !ok {
				t.Fatalf("%v has no file and line", err)
			}
			return
		}
		spec := Spec{doc: doc, ioctls: ioctls, set: set, chain: []*folder{{}}}
		for _, l := range doc.Layouts {
			_, _ = spec.Profile(Options{Disks: l.Name + "," + options}) // it must not panic
		}
		if p, err := spec.Profile(Options{Mkfs: options, Mount: options, Recover: options}); err == nil && len(p.Programs()) == 0 {
			t.Fatalf("a profile without mkfs: %+v", p)
		}
	})
}
