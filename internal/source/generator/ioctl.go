package generator

import (
	"slices"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/workload"
)

// addIoctl adds a call of decl, after whatever it needs and the tree lacks.
// on is the file to issue it on, or "" for any that fits.
func (b *builder) addIoctl(decl specs.Ioctl, on workload.Word) bool {
	c := call{Ioctl: decl, on: on}
	if decl.Removes != "" {
		victim := b.volume(decl.Removes, false)
		c.on, c.fields = pathWord(parent(victim)), []field{{filenameField(decl), string(child(".", victim))}}
		if isPath(decl, filenameField(decl)) {
			c.on, c.fields[0].value = ".", string(victim)
		}
	} else if on == "" {
		c.on = b.target(decl)
	}
	if c.on == "" || !b.addEarlier(c) || !b.prepareCall(decl) {
		return false
	}
	a := arguments{builder: b, call: c, fill: b.chance(50)}
	if !a.choose() || !b.addCall(a.call) {
		return false
	}
	if decl.Inherited {
		b.inhabit(c.on)
	}
	return true
}

func (b *builder) addCall(c call) bool {
	op, err := workload.ReadIoctl(b.from.spec.Shorten(c.words()), b.from.spec.Ioctls())
	if err != nil {
		return false // a field can refuse a name that the tree offers, such as one that is too long
	}
	return (!b.isDone(c, op) || b.chance(1)) && b.avoidsLocks(op) && b.add(op)
}

// isDone reports whether op would set up the whole file system a second time, as by enabling quotas again.
// That is useless, unless a call that must come after it, and so may undo it, has just been issued.
func (b *builder) isDone(c call, op workload.Op) bool {
	if c.On != rootDir || len(c.After) == 0 && !b.from.isPrerequisite(c.Name) {
		return false
	}
	issued := b.tree().issued
	if n := len(issued); n > 0 && slices.Contains(b.from.calls[issued[n-1].name].After, c.Name) && b.chance(20) {
		return false
	}
	return slices.ContainsFunc(b.ops, func(earlier workload.Op) bool {
		return earlier.Call != nil && earlier.Call.Text == op.Call.Text
	})
}

func (g *Generator) isPrerequisite(name string) bool {
	return slices.ContainsFunc(sortedKeys(g.calls), func(other string) bool {
		return slices.Contains(g.calls[other].After, name)
	})
}

// target returns the file to issue decl on, or "". It prefers one that an earlier call has prepared.
func (b *builder) target(decl specs.Ioctl) workload.Word {
	w := b.tree()
	for _, earlier := range slices.Backward(w.issued) {
		// A second call on the same file mostly finds its work done.
		done := slices.ContainsFunc(w.issued, func(i issue) bool {
			return i.name == decl.Name && i.inode == earlier.inode
		})
		prepared := slices.Contains(decl.After, earlier.name) && w.is(earlier.inode, decl.On)
		if !prepared || decl.Empty || done || b.chance(10) {
			continue
		}
		if decl.Handle && w.handles[earlier.handle] == earlier.inode {
			return workload.FileWord("", earlier.handle)
		}
		if p := w.pathOf(earlier.inode); !decl.Handle && p != "" {
			return pathWord(p)
		}
	}
	chain := b.from.chain(decl)
	var p workload.Path
	if slices.ContainsFunc(chain, func(d specs.Ioctl) bool { return d.Empty }) {
		p = b.empty(decl.On)
	} else {
		p = b.file(decl.On, "")
	}
	if p == "." && decl.Locks && decl.Makes == "" && decl.On != rootDir && b.chance(90) {
		return "" // it would leave the rest of the workload little to do
	}
	if p == "" || !decl.Handle {
		return pathWord(p)
	}
	h := b.openHandle()
	if b.tree().handles[h] != b.tree().names[p] {
		if h = b.handleName(); !b.addAllowed(workload.Op{Verb: workload.Open, Handle: h, Path: p}) {
			return ""
		}
	}
	return workload.FileWord("", h)
}

// chain lists decl and all that must come before it on the same file.
func (g *Generator) chain(decl specs.Ioctl) []specs.Ioctl {
	chain := []specs.Ioctl{decl}
	for i := 0; i < len(chain); i++ {
		for _, name := range chain[i].After {
			listed := slices.ContainsFunc(chain, func(d specs.Ioctl) bool { return d.Name == name })
			if on := g.calls[name].On; !listed && (on == decl.On || on == anyFile) {
				chain = append(chain, g.calls[name])
			}
		}
	}
	return chain
}

// addEarlier adds the calls that c must come after, on its own file if they can be.
func (b *builder) addEarlier(c call) bool {
	p, h, _ := c.on.File()
	for _, name := range c.After {
		w, decl := b.tree(), b.from.calls[name]
		id := w.inodeOf(c.on)
		sameFile := w.is(id, decl.On) && decl.On != rootDir
		since := w.issued
		for i, earlier := range w.issued {
			if sameFile && earlier.name == c.Name && earlier.inode == id {
				since = w.issued[i+1:] // that call used up what came before it
			}
		}
		if slices.ContainsFunc(since, func(i issue) bool {
			return i.name == name && (!sameFile || i.inode == id) && (!c.Handle || i.handle == h)
		}) {
			continue
		}
		on := c.on
		if !sameFile || decl.Handle && h == "" {
			on = ""
		}
		if b.depth++; b.depth > len(b.from.calls) || !b.addIoctl(decl, on) {
			return false
		}
		// One call often opens a phase that the other closes; there should be data between them.
		if sameFile && !c.Empty && b.tree().is(id, plainFile) && b.chance(85) {
			offset, length := b.span(b.chance(70))
			if b.chance(60) {
				offset, length = 0, 8*block
			}
			b.addAllowed(workload.Op{Verb: workload.Write, Path: p, Handle: h, Offset: offset, Length: length})
		}
	}
	return true
}

// file returns a path that is such a resource, or "". It avoids other, and makes a file if it must.
func (b *builder) file(resource string, other workload.Word) workload.Path {
	switch resource {
	case rootDir:
		return "."
	case anyDir:
		return b.existing(directory)
	case anyFile:
		if b.chance(30) {
			return b.existing(directory)
		}
	case plainFile:
	default:
		return b.volume(resource, true)
	}
	w := b.tree()
	for range 4 {
		if p := b.existing(regular); p != "" && w.names[p] != w.inodeOf(other) {
			return p
		}
	}
	return b.create(workload.Op{Verb: workload.Write, Length: 4 * block}, workload.Op{Verb: workload.Creat})
}

// empty makes a new file or directory.
func (b *builder) empty(resource string) workload.Path {
	if resource == anyDir {
		return b.create(workload.Op{Verb: workload.Mkdir})
	}
	return b.create(workload.Op{Verb: workload.Creat})
}

// create gives a free name to the first of ops that is allowed, and adds it.
func (b *builder) create(ops ...workload.Op) workload.Path {
	for _, op := range ops {
		for range 6 {
			if op.Path = b.fileName(); op.Verb == workload.Mkdir {
				op.Path = b.newDirectoryName(b.existing(directory))
			}
			if b.tree().vacant(op.Path) && b.addAllowed(op) {
				return op.Path
			}
		}
	}
	return ""
}

// volume returns a directory made as such a resource, which it often makes if there is none.
func (b *builder) volume(resource string, rootWillDo bool) workload.Path {
	if len(b.tree().volumes(resource)) == 0 && (!rootWillDo || b.chance(50)) {
		makers := slices.DeleteFunc(b.from.makers(resource), func(name string) bool {
			return b.from.uses[name] == unused
		})
		if b.depth++; len(makers) > 0 && b.depth <= len(b.from.calls) {
			b.attempt(func() bool { return b.addIoctl(b.from.calls[pick(b.random, makers...)], "") })
		}
	}
	if made := b.tree().volumes(resource); len(made) > 0 && (!rootWillDo || b.chance(75)) {
		return pick(b.random, made...)
	}
	return "."
}

// makers lists the calls that make a resource.
func (g *Generator) makers(resource string) []string {
	return slices.DeleteFunc(sortedKeys(g.calls), func(name string) bool { return g.calls[name].Makes != resource })
}

// addIoctlVariant adds old with new fields on the same file, or with one field changed.
func (b *builder) addIoctlVariant(op workload.Op) bool {
	old, ok := b.from.callOf(op)
	if !ok || !old.Available(b.from.profile) {
		return false
	}
	if b.depth = 0; b.chance(25) || len(old.fields) == 0 {
		return b.addIoctl(old.Ioctl, "")
	}
	a := arguments{builder: b, call: call{Ioctl: old.Ioctl, on: old.on}}
	if !b.tree().is(b.tree().inodeOf(old.on), old.On) || !a.choose() {
		return false
	}
	if b.chance(50) {
		name := pick(b.random, slices.Concat(old.fields, a.call.fields)...).name
		changed := func(f field) bool { return f.name == name }
		a.call.fields = slices.Concat(slices.DeleteFunc(slices.Clone(old.fields), changed),
			slices.DeleteFunc(a.call.fields, func(f field) bool { return !changed(f) }))
	}
	return !slices.Equal(a.call.fields, old.fields) && b.addCall(a.call)
}

func pathWord(p workload.Path) workload.Word { return workload.FileWord(p, "") }
