package generator

import (
	"slices"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/workload"
)

// A preparation is the lines that a spec puts before an ioctl or a command, so that it has work to do.

// readLine returns no operation for specs.SomeChanges, or for a line with one that this file system lacks.
func (g *Generator) readLine(line string) []workload.Op {
	w, err := workload.Parse("prepare", []byte(line), g.spec.Ioctls())
	if err != nil {
		return nil
	}
	return w.Ops
}

// neededToPrepare returns, as Generator.needs does, the operations in the preparation of an ioctl or a command.
func (g *Generator) neededToPrepare(name string) (groups [][]string) {
	a := g.actions[name]
	for _, line := range slices.Concat(g.calls[name].Prepare, a.Preparation(a.Example())) {
		if line == specs.SomeChanges {
			continue
		}
		var group []string
		if ops := g.readLine(line); len(ops) > 0 {
			group = append(group, g.Name(ops[0]))
		}
		groups = append(groups, group)
	}
	return groups
}

// prepare adds the lines, and reports whether the model expects all to succeed.
// It leaves out one that starts with "?" and would fail.
func (b *builder) prepare(lines []string) bool {
	for _, line := range lines {
		if line == specs.SomeChanges {
			b.addSomeChanges()
			continue
		}
		for _, op := range b.from.readLine(line) {
			optional := op.MayFail
			op.MayFail = false
			if !b.add(op) && !optional {
				return false
			}
		}
	}
	return true
}

func (b *builder) addSomeChanges() {
	for n := 1 + b.random.IntN(3); n > 0 && len(b.focus.verbs) > 0; n-- {
		b.retry(b.anyVerb)
	}
}

// prepareCall prepares an ioctl only once. Its lines count on a disk that the call has not changed yet.
func (b *builder) prepareCall(decl specs.Ioctl) bool {
	issued := func(i issue) bool { return i.name == decl.Name }
	return len(decl.Prepare) == 0 || !slices.ContainsFunc(b.tree().issued, issued) && b.prepare(decl.Prepare)
}

// isPrepared reports whether the workload so far has the whole preparation of op. A mutation may have removed a part.
func (b *builder) isPrepared(op workload.Op) bool {
	c, _ := b.from.callOf(op)
	a, args, _ := b.from.actionOf(op)
	for _, line := range slices.Concat(c.Prepare, a.Preparation(args)) {
		for _, wanted := range b.from.readLine(line) {
			same := func(earlier workload.Op) bool {
				earlier.MayFail = wanted.MayFail
				return earlier.String() == wanted.String()
			}
			if !slices.ContainsFunc(b.ops, same) {
				return false
			}
		}
	}
	return true
}
