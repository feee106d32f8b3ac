package specs

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/powercut/powercut/specs/syzlang"
)

const (
	defaultWeight = 10
	maxWeight     = 1000
	ownFile       = "fd"
)

// Generation is what a generator needs to know of a file system. It must not be changed.
type Generation struct {
	Calls    []Ioctl // every described ioctl, in the order of ioctls.txt
	Actions  []Action
	Variants []Options // the sets of options that a campaign varies, besides none
	Layouts  []string  // those that a campaign tries too
}

// Ioctl is a call with what it takes to make it succeed.
type Ioctl struct {
	*syzlang.Call
	After  []string // the ioctls that must all have come earlier in the workload
	Handle bool     // issue it on an open handle; with After, on the one that the earlier call used
	Empty  bool     // its file or directory must be empty
	Synced bool     // its files must have been fsynced
	// Makes and Removes name a resource. The call makes or removes the entry that
	// its first filename field names, in the directory that it is issued on. Behind a pointer, that is a whole path.
	Makes, Removes string
	Copies         string // the descriptor or path field whose subtree the new entry starts as
	Locks          bool   // its file, or what it makes, may refuse changes afterwards
	Weight         int    // relative frequency; 0 means never
	// Inherited says that what is made in its directory inherits what the call sets,
	// and that no other file, directory or symbolic link can be linked or moved there.
	Inherited bool
	// Prepare has the lines of a workload that make the call succeed.
	Prepare []string

	mkfs, mount []string
}

// Available reports whether the options of p let the call succeed.
func (i Ioctl) Available(p *Profile) bool { return p.hasOneOf(i.mkfs, i.mount) }

// hasOneOf reports whether one of the options is in force, or none is given.
func (p *Profile) hasOneOf(mkfs, mount []string) bool {
	return len(mkfs)+len(mount) == 0 || anyInForce(mkfs, p.features) || anyInForce(mount, mountOptions(p.MountOptions))
}

// Generation lists the ioctls and the variants.
func (s *Spec) Generation() Generation {
	var g Generation
	for _, call := range s.ioctls.Calls {
		t := s.doc.ioctl(call.Name)
		weight := defaultWeight
		if t.Weight != nil {
			weight = *t.Weight
		}
		if s.doc.lacks(call.Name) || s.doc.unvetted(call) {
			weight = 0
		}
		var after []string
		for _, name := range t.After {
			after = append(after, s.ioctls.Call(name).Name)
		}
		g.Calls = append(g.Calls, Ioctl{
			Call: call, After: after, Handle: t.Handle, Empty: t.Empty, Synced: t.Synced,
			Makes: t.Makes, Removes: t.Removes, Copies: t.Copies, Locks: t.Locks, Weight: weight,
			Inherited: t.Inherited, Prepare: t.Prepare, mkfs: t.Mkfs, mount: t.Mount,
		})
	}
	for _, a := range s.doc.Commands {
		if s.doc.lacks(a.Name) {
			a.Weight = new(0)
		}
		g.Actions = append(g.Actions, a.resolve())
	}
	for _, v := range s.doc.Variants {
		g.Variants = append(g.Variants, Options{Mkfs: v.Mkfs, Mount: v.Mount})
	}
	for _, l := range s.doc.Layouts {
		if l.Fuzz {
			g.Layouts = append(g.Layouts, l.Name)
		}
	}
	return g
}

// ioctl is the zero table for a call that has none.
func (d *document) ioctl(name string) ioctlTable {
	if i := slices.IndexFunc(d.Ioctls, func(t ioctlTable) bool { return strings.EqualFold(t.Name, name) }); i >= 0 {
		return d.Ioctls[i]
	}
	return ioctlTable{}
}

func (t ioctlTable) validate(earlier []ioctlTable, ioctls *syzlang.Description) error {
	for _, name := range append([]string{t.Name}, t.After...) {
		if ioctls.Call(name) == nil {
			return undescribed(ioctls, name)
		}
	}
	fields := ioctls.Call(t.Name).Fields()
	named := slices.ContainsFunc(fields, func(f syzlang.Field) bool {
		text, ok := f.Type.(*syzlang.String)
		return ok && text.Filename || f.IsPath()
	})
	_, copied := descriptor(fields, t.Copies)
	copied = copied ||
		slices.ContainsFunc(fields, func(f syzlang.Field) bool { return f.Name == t.Copies && f.IsPath() })
	_, undefined := descriptor(fields, t.Undefines)
	switch {
	case slices.ContainsFunc(earlier, func(e ioctlTable) bool { return strings.EqualFold(e.Name, t.Name) }):
		return fmt.Errorf("the ioctl %s has two tables", t.Name)
	case (t.Durable || t.Syncs || t.Atomic || t.Undefines != "") && blank(t.Source):
		return fmt.Errorf("the ioctl %s has no source; say where its promise is made", t.Name)
	case t.Weight != nil && (*t.Weight < 0 || *t.Weight > maxWeight):
		return fmt.Errorf("the weight of %s must be from 0 to %d", t.Name, maxWeight)
	case t.Makes+t.Removes != "" && !named:
		return fmt.Errorf("the ioctl %s makes or removes an entry, but has no filename field", t.Name)
	case t.Copies != "" && (t.Makes == "" || !copied):
		return fmt.Errorf("%s: copies goes with makes, and names a descriptor field or a pointer to a filename", t.Name)
	case t.Undefines != "" && t.Undefines != ownFile && !undefined:
		return fmt.Errorf("%s: undefines names a descriptor field, or %s for the file that the call is issued on",
			t.Name, ownFile)
	}
	return nil
}

// descriptor finds the descriptor field of a name.
func descriptor(fields []syzlang.Field, name string) (offset int, ok bool) {
	for _, f := range fields {
		if _, isFile := f.Type.(*syzlang.File); isFile && f.Name == name && f.HasPlace() {
			return f.Offset, true
		}
	}
	return 0, false
}

func (v variantTable) validate(mkfs *mkfsTable) error {
	if blank(v.Mkfs + v.Mount) {
		return errors.New("the variant has no options; give it mkfs or mount")
	}
	return mkfs.validateOptions(v.Mkfs)
}
