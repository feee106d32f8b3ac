package workload

import (
	"slices"
	"strings"
)

// A verbRow is all that this package knows of a verb. The rows are in verbs.go.
type verbRow struct {
	verb    Verb
	args    []argument
	example string // see Verb.Example
	effect  Effect
	// adjust, if set, completes an effect that depends on the arguments.
	adjust func(Op, Effect) Effect
}

// rows indexes verbTable. Neither is ever changed.
var rows = indexRows()

func indexRows() map[Verb]*verbRow {
	index := map[Verb]*verbRow{}
	for i, row := range verbTable {
		index[row.verb] = &verbTable[i]
	}
	return index
}

// Verbs lists every verb but Ioctl.
func Verbs() []Verb {
	var verbs []Verb
	for _, row := range verbTable {
		verbs = append(verbs, row.verb)
	}
	return verbs
}

// Effect says what the operation is defined to do. It is zero for an unknown verb.
func (o Op) Effect() Effect {
	row := rows[o.Verb]
	switch {
	case row == nil:
		return Effect{FromSpec: o.Verb == Ioctl}
	case row.adjust != nil:
		return row.adjust(o, row.effect)
	}
	return row.effect
}

// Example returns lines that succeed on an empty file system and end with the verb. Every path in them
// starts with name. There is none for a verb that has modes, needs a handle, or stops the file system.
func (v Verb) Example(name string) []string {
	row := rows[v]
	if row == nil || row.example == "" {
		return nil
	}
	return strings.Split(strings.ReplaceAll(row.example, "%", name), ";")
}

func (v Verb) arguments() []argument {
	if row := rows[v]; row != nil {
		return row.args
	}
	return nil
}

// IsBuiltIn reports whether a lower-case name is an operation that needs no spec.
func IsBuiltIn(name string) bool {
	return rows[Verb(name)] != nil || name == string(Ioctl) || name == "repeat"
}

// reservedNames are those that version 1 of specs forbids as short names. The list must never grow,
// since a stored spec may define any other name.
var reservedNames = strings.Fields(`creat mkdir rmdir unlink mkfifo link symlink rename exchange
	write dwrite swrite dswrite mwrite append truncate falloc clone copy read chmod chown utimes setxattr removexattr
	fsync fdatasync msync sync syncrange freeze thaw open tmpfile linkfd close dropcaches remount ioctl repeat`)

// IsReserved reports whether a spec is forbidden to use a lower-case name as a short name.
func IsReserved(name string) bool { return slices.Contains(reservedNames, name) }

// ShadowedBy reports whether a spec has a short name that is spelled like the verb. The short name then
// wins, and the verb cannot be used on that file system. ioctls may be nil.
func (v Verb) ShadowedBy(ioctls Ioctls) bool {
	return ioctls != nil && !IsReserved(string(v)) && slices.Contains(ioctls.ShortNames(), string(v))
}
