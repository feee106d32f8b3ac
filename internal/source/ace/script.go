package ace

import "github.com/powercut/powercut/internal/source/jlang"

// The lengths of ACE's ranges.
const (
	appendLength    = 32768
	unalignedLength = 5000
	alignedLength   = 8192
	acrossBefore    = 2000 // how much of an Across range lies before the end
)

// A script turns choices into j-lang steps, and puts before each the steps that it depends on.
//
// It keeps ACE's model of the tree, which is not exact: a length stays with a name through
// unlink and rename, and the files of a renamed directory stay where they were. The translator
// follows the real tree, and marks the steps that fail for it.
type script struct {
	out                   jlang.Translator
	exists, open, written names
	length                [nameCount]int64
}

func (s *script) reset() {
	*s = script{out: s.out, exists: root.set()}
	s.out.Reset()
}

func (s *script) emit(step jlang.Step) {
	if err := s.out.Add(step); err != nil {
		panic("ace: a step lacks what it depends on: " + err.Error())
	}
}

func (s *script) do(verb jlang.Verb, n name) { s.emit(jlang.Step{Verb: verb, Path: n.path()}) }

func (s *script) add(c *choice) {
	n := c.name
	step := jlang.Step{Verb: c.verb, Path: n.path()}
	if c.verb != jlang.Mkdir {
		s.needDir(n.parent())
		s.needDir(c.dest.parent())
	}
	switch c.verb {
	case Creat, jlang.Mknod:
		if s.exists.has(n) {
			s.remove(jlang.Unlink, n)
		}
		if c.verb == Creat {
			step.Verb = jlang.Open
		}
		s.exists, s.open = s.exists|n.set(), s.open|n.set()
	case jlang.Mkdir:
		s.clear(n)
		s.exists |= n.set()
	case jlang.Write, jlang.Dwrite, jlang.Mmapwrite, jlang.Falloc:
		if s.needOpen(n); c.span != Append || c.verb == jlang.Falloc {
			s.needData(n)
		}
		step.Mode = c.mode
		step.Offset, step.Length = s.locate(c)
		if c.verb == jlang.Dwrite {
			s.open &^= n.set()
		}
	case jlang.Truncate:
		s.needOpen(n)
		s.needData(n)
		if step.Length = c.size; c.size == 0 {
			s.length[n] = 0
		}
	case jlang.Link:
		s.needOpen(n)
		s.clear(c.dest)
		step.Dest, s.exists = c.dest.path(), s.exists|c.dest.set()
	case jlang.Symlink:
		step.Dest = c.dest.path()
	case jlang.Rename:
		s.needOpen(n)
		s.close(n)
		if files.has(c.dest) {
			s.close(c.dest)
		}
		step.Dest, s.exists, s.open = c.dest.path(), s.exists&^n.set()|c.dest.set(), s.open&^c.dest.set()
	case jlang.Unlink, jlang.Remove:
		s.needOpen(n)
		s.close(n)
		s.exists &^= n.set()
	case jlang.Removexattr:
		s.needOpen(n)
		s.do(jlang.Fsetxattr, n)
	case jlang.Fsetxattr, jlang.Fsync, jlang.Fdatasync:
		s.needOpen(n)
	}
	s.emit(step)
}

// locate returns the offset and length of the choice's range, and notes how the file grows.
func (s *script) locate(c *choice) (offset, length int64) {
	size := s.length[c.name]
	s.written |= c.name.set()
	if length = unalignedLength; aligned(c.verb) {
		length = alignedLength
	}
	switch c.span {
	case Append:
		s.length[c.name] += appendLength
		return size, appendLength
	case Across:
		if c.verb == jlang.Falloc {
			s.length[c.name] += length - acrossBefore
		}
		return size - acrossBefore, length
	case End:
		return size - length, length
	}
	return 0, length
}

func (s *script) needDir(n name) {
	if !s.exists.has(n) {
		s.needDir(n.parent())
		s.do(jlang.Mkdir, n)
		s.exists |= n.set()
	}
}

func (s *script) needOpen(n name) {
	switch {
	case s.open.has(n):
	case directories.has(n):
		s.needDir(n)
		s.do(jlang.Opendir, n)
	default:
		s.do(jlang.Open, n)
	}
	s.exists, s.open = s.exists|n.set(), s.open|n.set()
}

func (s *script) needData(n name) {
	if !s.written.has(n) {
		s.add(&choice{verb: jlang.Write, name: n, span: Append})
	}
}

func (s *script) close(n name) {
	if s.open.has(n) {
		s.do(jlang.Close, n)
		s.open &^= n.set()
	}
}

// remove leaves the descriptor open, and forgets it.
func (s *script) remove(verb jlang.Verb, n name) {
	s.do(verb, n)
	s.exists, s.open = s.exists&^n.set(), s.open&^n.set()
}

// clear removes a name, if it exists, and all below it.
func (s *script) clear(n name) {
	switch {
	case !s.exists.has(n):
	case files.has(n):
		s.close(n)
		s.remove(jlang.Unlink, n)
	default:
		for child := range s.exists.all() {
			if child.parent() == n {
				s.clear(child)
			}
		}
		s.remove(jlang.Rmdir, n)
	}
}

func (s *script) finish() {
	for n := range s.open.all() {
		s.close(n)
	}
}
