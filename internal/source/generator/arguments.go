package generator

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/powercut/powercut/specs/syzlang"
	"github.com/powercut/powercut/workload"
)

// maxElements bounds how much of a long array of numbers is set.
const maxElements = 8

// arguments chooses the fields of a call from their types.
type arguments struct {
	*builder
	call call
	fill bool // files that need data get the same bytes, so that they can share extents

	files  []workload.Word
	ranges []rangeField // chosen last, since they depend on all the files
}

type rangeField struct{ name, resource string }

// choose sets the fields that the call lacks, and adds the operations that its files need.
func (a *arguments) choose() bool {
	a.files = []workload.Word{a.call.on}
	if arg := a.call.Arg; arg != nil {
		if p, ok := arg.Type.(*syzlang.Pointer); !ok || !p.Output {
			a.members("", a.call.Fields(), a.call.TakesUnion())
		}
	}
	if slices.Contains(a.files, "") {
		return false
	}
	if len(a.ranges) > 0 {
		a.chooseRanges()
	}
	for _, file := range a.files {
		p, h, _ := file.File()
		if a.call.Synced && !a.addAllowed(workload.Op{Verb: workload.Fsync, Path: p, Handle: h}) {
			return false
		}
	}
	return true
}

func (a *arguments) set(name, value string) {
	a.call.fields = append(a.call.fields, field{name, value})
}

func (a *arguments) setNumber(name string, n uint64) {
	// A zero is left out, except where it picks a member of a union or counts an element.
	if n != 0 || strings.Contains(name, ".") {
		a.set(name, spellNumber(n))
	}
}

func (a *arguments) walk(name string, t syzlang.Type) {
	switch t := t.(type) {
	case *syzlang.Int:
		if slices.Contains([]string{fileOffset, fileLength, blockOffset, blockCount}, t.Resource) {
			a.ranges = append(a.ranges, rangeField{name, t.Resource})
		} else {
			a.setNumber(name, a.number(t))
		}
	case *syzlang.Flags:
		a.flags(name, t)
	case *syzlang.File:
		file := pathWord(a.file(t.Resource, a.call.on))
		a.files = append(a.files, file)
		a.set(name, string(file))
	case *syzlang.String:
		switch {
		case len(t.Values) == 0:
			a.set(name, string(a.newDirectoryName(".")))
		case t.Binary:
			a.set(name, string(workload.BytesWord([]byte(pick(a.random, t.Values...)))))
		default:
			a.set(name, pick(a.random, t.Values...))
		}
	case *syzlang.Formatted:
		a.walk(name, t.Number)
	case *syzlang.Pointer:
		switch whole := a.call.Makes != "" && isPath(a.call.Ioctl, name); {
		case whole && name == a.call.Copies:
			a.set(name, string(a.volume(a.call.Makes, true)))
		case whole:
			a.set(name, string(a.newDirectoryName(a.existing(directory))))
		case !t.Output:
			a.walk(name, t.Elem)
		}
	case *syzlang.Array:
		a.array(name, t)
	case *syzlang.Struct:
		a.members(name+".", t.Fields, t.Union)
	}
}

// members sets the fields of a struct, or one of a union. It leaves those that are set, or that the kernel writes.
func (a *arguments) members(prefix string, fields []syzlang.Field, union bool) {
	if union {
		fields = []syzlang.Field{pick(a.random, fields...)}
	}
	for _, f := range fields {
		before := len(a.call.fields) + len(a.ranges)
		if a.call.value(prefix+f.Name) != "" {
			continue
		}
		if !f.Output {
			a.walk(prefix+f.Name, f.Type)
		}
		if union && len(a.call.fields)+len(a.ranges) == before {
			a.set(prefix+f.Name, "") // this only picks the member
		}
	}
}

// bytes sets an array to binary data. One of fixed length is often reserved, so half of those stay zero.
func (a *arguments) bytes(name string, t *syzlang.Array) {
	if t.Count > 0 && a.chance(50) {
		return
	}
	data := make([]byte, min(t.Count, maxElements))
	if t.Count == 0 {
		data = make([]byte, max(t.Min, pick(a.random, 1, 2, 16, 64)))
	}
	for i := range data {
		data[i] = byte(a.random.Uint32())
	}
	a.set(name, string(workload.BytesWord(data)))
}

func (a *arguments) array(name string, t *syzlang.Array) {
	if t.HoldsBytes() {
		a.bytes(name, t)
		return
	}
	count := t.Count
	if n, ok := t.Elem.(*syzlang.Int); ok && n.Min == 0 || a.call.Imported {
		count = min(count, maxElements)
	}
	if count == 0 {
		count = max(t.Min, pick(a.random, 1, 1, 1, 2))
	}
	for i := range count {
		a.walk(name+"."+strconv.Itoa(i), t.Elem)
	}
}

// number keeps to a few values, so that calls meet on the same ones.
func (a *arguments) number(t *syzlang.Int) uint64 {
	steps := (t.Max - t.Min) / t.Step
	switch {
	case t.Min == 0 && t.Max == math.MaxUint64>>(64-8*t.Size()):
		return pick[uint64](a.random, 0, 0, 0, 1, 2)
	case steps > 16 && a.chance(50):
		return t.Min + t.Step*pick(a.random, 0, 1, steps)
	}
	return t.Min + t.Step*a.random.Uint64N(min(steps, math.MaxUint64-1)+1)
}

func (a *arguments) flags(name string, t *syzlang.Flags) {
	count := pick(a.random, 0, 1, 1, 1, 1, 1, 2, 2, 3)
	if len(t.Values) == 1 {
		count = pick(a.random, 0, 0, 1)
	}
	chosen := a.random.Perm(len(t.Values))[:min(count, len(t.Values))]
	slices.Sort(chosen)
	var terms []string
	for _, i := range chosen {
		if v := t.Values[i]; v.Name != "" {
			terms = append(terms, v.Name)
		} else {
			terms = append(terms, "0x"+strconv.FormatUint(v.Value, 16))
		}
	}
	if len(terms) == 0 {
		a.setNumber(name, 0)
	} else {
		a.set(name, strings.Join(terms, "|"))
	}
}

// chooseRanges picks whole blocks that lie in all the call's files, whichever a field refers to.
func (a *arguments) chooseRanges() {
	blocks := int64(maxFileSize / block)
	for _, file := range a.files {
		if !a.tree().is(a.tree().inodeOf(file), plainFile) {
			continue
		}
		if !a.call.Empty && (a.sizeOf(file) < block || a.fill && len(a.files) > 1) {
			op := workload.Op{Verb: workload.Write, Length: block * pick[int64](a.random, 2, 4, 4, 8)}
			op.Path, op.Handle, _ = file.File()
			if a.fill {
				op.Fill, op.HasFill = 0xab, true
			}
			a.addAllowed(op)
		}
		blocks = min(blocks, max(a.sizeOf(file)/block, 1))
	}
	length := 1 + a.random.Int64N(blocks)
	for _, f := range a.ranges {
		n := length
		if f.resource == fileOffset || f.resource == blockOffset {
			n = a.random.Int64N(blocks - length + 1)
		}
		if f.resource == fileOffset || f.resource == fileLength {
			n *= block
		}
		a.setNumber(f.name, uint64(n))
	}
}

func (a *arguments) sizeOf(file workload.Word) int64 {
	return a.tree().inodes[a.tree().inodeOf(file)].size.likely
}

func spellNumber(n uint64) string {
	switch {
	case n > math.MaxUint32:
		return "0x" + strconv.FormatUint(n, 16)
	case n > 0 && n%(1<<20) == 0:
		return strconv.FormatUint(n>>20, 10) + "m"
	case n > 0 && n%(1<<10) == 0:
		return strconv.FormatUint(n>>10, 10) + "k"
	}
	return strconv.FormatUint(n, 10)
}
