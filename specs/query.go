package specs

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/powercut/powercut/specs/syzlang"
	"github.com/powercut/powercut/workload"
)

// Query is an ioctl on the root directory, and the part of its argument that is the answer.
type Query struct {
	Request uint32
	// Argument is the memory that the call points to. Without any, the argument is Value.
	Argument []byte
	Value    uint64
	// The answer is Size bytes at Offset: a little-endian number or, with Text, a string that a NUL may end.
	Offset, Size int
	Text         bool
}

// Answer reads the answer from the argument as the kernel left it. It is empty for the number 0.
func (q *Query) Answer(argument []byte) string {
	field := argument[q.Offset:][:q.Size]
	if q.Text {
		text, _, _ := bytes.Cut(field, []byte{0})
		return string(text)
	}
	var wide [8]byte
	copy(wide[:], field)
	if n := binary.LittleEndian.Uint64(wide[:]); n != 0 {
		return strconv.FormatUint(n, 10)
	}
	return ""
}

// queryTable is the keys that spell a Query.
type queryTable struct {
	Ioctl string   `toml:"ioctl"`
	With  []string `toml:"with"`
	Field string   `toml:"field"`
}

// call returns the query without an answer.
func (t *queryTable) call(ioctls *syzlang.Description) (*Query, error) {
	decl := ioctls.Call(t.Ioctl)
	if decl == nil {
		return nil, undescribed(ioctls, t.Ioctl)
	}
	var words []workload.Word
	for _, word := range t.With {
		words = append(words, workload.Word(word))
	}
	call, err := decl.Encode(words)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", t.Ioctl, err)
	}
	if len(call.Files)+len(call.Pointers) > 0 {
		return nil, fmt.Errorf("%s cannot stand here: its argument holds a descriptor or a pointer", t.Ioctl)
	}
	q := &Query{Request: call.Request, Value: call.Value}
	if len(call.Buffers) > 0 {
		q.Argument = call.Buffers[0]
	}
	return q, nil
}

// query returns nil for a table that is left out.
func (t *queryTable) query(ioctls *syzlang.Description) (*Query, error) {
	if t == nil {
		return nil, nil
	}
	q, err := t.call(ioctls)
	if err != nil {
		return nil, err
	}
	field, found := fieldAt(ioctls.Call(t.Ioctl).Fields(), t.Field)
	_, q.Text = field.Type.(*syzlang.String)
	if !found || !q.Text && !isNumber(field.Type) || field.Type.Size() == 0 || q.Argument == nil {
		return nil, fmt.Errorf("the field %q is neither a number nor a text of fixed size in the answer of %s",
			t.Field, t.Ioctl)
	}
	q.Offset, q.Size = field.Offset, field.Type.Size()
	return q, nil
}

// fieldAt finds a field by a path such as "key.nr_items", with its offset from the start of the outermost struct.
// The only field there is needs no name.
func fieldAt(fields []syzlang.Field, path string) (syzlang.Field, bool) {
	name, rest, nested := strings.Cut(path, ".")
	wanted := func(f syzlang.Field) bool { return f.Name == name || name == "" && len(fields) == 1 }
	i := slices.IndexFunc(fields, wanted)
	if i < 0 || !fields[i].HasPlace() {
		return syzlang.Field{}, false
	}
	if !nested {
		return fields[i], true
	}
	outer, ok := fields[i].Type.(*syzlang.Struct)
	if !ok {
		return syzlang.Field{}, false
	}
	inner, ok := fieldAt(outer.Fields, rest)
	inner.Offset += fields[i].Offset
	return inner, ok
}

func isNumber(t syzlang.Type) bool {
	switch t.(type) {
	case *syzlang.Int, *syzlang.Flags:
		return true
	}
	return false
}
