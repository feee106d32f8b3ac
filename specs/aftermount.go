package specs

import (
	"fmt"
	"slices"

	"github.com/powercut/powercut/specs/syzlang"
)

// MountCall is an ioctl that follows every mount. It gives the kernel what an unmount makes it forget, such as a key.
type MountCall struct {
	Name string
	Call *Query
}

// afterMountTable is an [[after_mount]].
type afterMountTable struct {
	Name  string   `toml:"name"`
	Ioctl string   `toml:"ioctl"`
	With  []string `toml:"with"`
	Mkfs  []string `toml:"mkfs"`
	Mount []string `toml:"mount"`
}

func (t afterMountTable) validate(earlier []afterMountTable, ioctls *syzlang.Description) error {
	if blank(t.Name) || slices.ContainsFunc(earlier, func(e afterMountTable) bool { return e.Name == t.Name }) {
		return fmt.Errorf("the call after each mount needs a name of its own, not %q", t.Name)
	}
	_, err := t.resolve(ioctls)
	return err
}

func (t afterMountTable) resolve(ioctls *syzlang.Description) (MountCall, error) {
	call, err := (&queryTable{Ioctl: t.Ioctl, With: t.With}).call(ioctls)
	return MountCall{t.Name, call}, err
}

// afterMount returns the calls that the options of p ask for.
func (s *Spec) afterMount(p *Profile) (calls []MountCall) {
	for _, t := range s.doc.AfterMount {
		if p.hasOneOf(t.Mkfs, t.Mount) {
			call, _ := t.resolve(s.ioctls) // Load has checked it
			calls = append(calls, call)
		}
	}
	return calls
}
