package workload

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// Linux's XATTR_SIZE_MAX.
const maxXattrValue = 64 << 10

// An argument reads one word into an Op and spells it again, so that the reader and the writer cannot drift apart.
type argument struct {
	name  string
	read  func(*Op, Word) error
	spell func(*Op) Word
	// given is nil unless the argument may be left out.
	given func(*Op) bool
}

// grammar holds the arguments of every verb but Ioctl. It is never changed.
var grammar = newGrammar()

func newGrammar() map[Verb][]argument {
	first := func(name string) argument { return pathArg(name, func(o *Op) *Path { return &o.Path }) }
	second := func(name string) argument { return pathArg(name, func(o *Op) *Path { return &o.Dest }) }
	offset := func(name string) argument { return sizeArg(name, func(o *Op) *int64 { return &o.Offset }) }
	length := func(name string) argument { return sizeArg(name, func(o *Op) *int64 { return &o.Length }) }
	var (
		p, file, handle = first("P"), fileArg("P"), handleArg()
		off, size       = offset("OFF"), length("LEN")
		destOff         = sizeArg("DSTOFF", func(o *Op) *int64 { return &o.DestOffset })
		uid             = idArg("UID", func(o *Op) *uint32 { return &o.UID })
		gid             = idArg("GID", func(o *Op) *uint32 { return &o.GID })
		xattr           = nameArg("NAME", maxName, func(o *Op) *string { return &o.Name })
		target          = nameArg("TARGET", maxPath, func(o *Op) *string { return &o.Value })

		oldNew = []argument{first("OLD"), second("NEW")}
		span   = []argument{file, off, size}
		write  = []argument{file, off, size, fillArg()}
		clone  = []argument{fileArg("SRC"), offset("SRCOFF"), second("DST"), destOff, size}
	)
	return map[Verb][]argument{
		Creat: {p}, Mkdir: {p}, Rmdir: {p}, Unlink: {p}, Mkfifo: {p},
		Link: oldNew, Rename: oldNew,
		Symlink:  {target, first("NEW")},
		Exchange: {first("A"), second("B")},

		Write: write, Dwrite: write, Swrite: write, Dswrite: write, Mwrite: write,
		Append:   {file, size, fillArg()},
		Truncate: {file, length("SIZE")},
		Falloc:   {file, fallocArg(), off, size},
		Clone:    clone, Copy: clone,
		Read: span,

		Chmod:       {file, modeArg()},
		Chown:       {file, uid, gid},
		Utimes:      {file, secondsArg()},
		Setxattr:    {file, xattr, valueArg()},
		Removexattr: {file, xattr},

		Fsync: {file}, Fdatasync: {file}, Msync: span, Syncrange: span,
		Sync: {}, Freeze: {}, Thaw: {}, Dropcaches: {}, Settle: {}, Remount: {},

		Open:    {handle, p},
		Tmpfile: {handle, first("DIR")},
		Linkfd:  {handle, second("NEW")},
		Close:   {handle},
	}
}

func usage(verb Verb) string {
	text := string(verb)
	for _, a := range grammar[verb] {
		if a.given != nil {
			text += " [" + a.name + "]"
		} else {
			text += " " + a.name
		}
	}
	return text
}

// word spells a path so that it is not taken for a handle.
func (p Path) word() Word {
	if strings.HasPrefix(string(p), "@") {
		return Word("./" + p)
	}
	return Word(p)
}

func (h Handle) word() Word { return Word("@" + h) }

func pathArg(name string, field func(*Op) *Path) argument {
	return argument{
		name: name,
		read: func(o *Op, w Word) error {
			p, h, err := w.File()
			if h != "" {
				return fmt.Errorf("a handle cannot stand here; a file of that name is %s", ("./" + w).brief())
			}
			*field(o) = p
			return err
		},
		spell: func(o *Op) Word { return field(o).word() },
	}
}

func fileArg(name string) argument {
	return argument{
		name: name,
		read: func(o *Op, w Word) (err error) {
			o.Path, o.Handle, err = w.File()
			return err
		},
		spell: func(o *Op) Word {
			if o.Handle != "" {
				return o.Handle.word()
			}
			return o.Path.word()
		},
	}
}

func handleArg() argument {
	return argument{
		name: "@H",
		read: func(o *Op, w Word) (err error) {
			if !strings.HasPrefix(string(w), "@") {
				return fmt.Errorf("%s is not a handle such as @f", w.brief())
			}
			_, o.Handle, err = w.File()
			return err
		},
		spell: func(o *Op) Word { return o.Handle.word() },
	}
}

func sizeArg(name string, field func(*Op) *int64) argument {
	return argument{
		name: name,
		read: func(o *Op, w Word) error {
			n, err := w.numberUpTo(math.MaxInt64)
			*field(o) = int64(n)
			return err
		},
		spell: func(o *Op) Word {
			n, unit := *field(o), ""
			for _, larger := range []string{"k", "m"} {
				if n != 0 && n%1024 == 0 {
					n, unit = n/1024, larger
				}
			}
			return Word(strconv.FormatInt(n, 10) + unit)
		},
	}
}

func idArg(name string, field func(*Op) *uint32) argument {
	return argument{
		name: name,
		read: func(o *Op, w Word) error {
			n, err := w.numberUpTo(math.MaxUint32)
			*field(o) = uint32(n)
			return err
		},
		spell: func(o *Op) Word { return Word(strconv.FormatUint(uint64(*field(o)), 10)) },
	}
}

// nameArg is a C string that the file system stores without resolving it.
func nameArg(name string, limit int, field func(*Op) *string) argument {
	return argument{
		name: name,
		read: func(o *Op, w Word) error {
			switch {
			case w == "":
				return errors.New("it is empty")
			case len(w) > limit:
				return fmt.Errorf("%s is %d bytes long; the limit is %d", w.brief(), len(w), limit)
			case strings.Contains(string(w), "\x00"):
				return fmt.Errorf("%s holds a NUL byte", w.brief())
			}
			*field(o) = string(w)
			return nil
		},
		spell: func(o *Op) Word { return Word(*field(o)) },
	}
}

func valueArg() argument {
	return argument{
		name: "VALUE",
		read: func(o *Op, w Word) error {
			if len(w) > maxXattrValue {
				return fmt.Errorf("it is %d bytes long; the limit is %d", len(w), maxXattrValue)
			}
			o.Value = string(w)
			return nil
		},
		spell: func(o *Op) Word { return Word(o.Value) },
	}
}

func fillArg() argument {
	return argument{
		name: "BYTE",
		read: func(o *Op, w Word) error {
			n, err := w.numberUpTo(math.MaxUint8)
			o.Fill, o.HasFill = byte(n), true
			return err
		},
		spell: func(o *Op) Word { return Word(fmt.Sprintf("0x%02x", o.Fill)) },
		given: func(o *Op) bool { return o.HasFill },
	}
}

func fallocArg() argument {
	return argument{
		name: "MODE",
		read: func(o *Op, w Word) error {
			modes := FallocModes()
			o.Falloc = FallocMode(strings.ToLower(string(w)))
			if !slices.Contains(modes, o.Falloc) {
				return fmt.Errorf("%s is not one of %v", w.brief(), modes)
			}
			return nil
		},
		spell: func(o *Op) Word { return Word(o.Falloc) },
	}
}

func modeArg() argument {
	return argument{
		name: "MODE",
		read: func(o *Op, w Word) error {
			n, err := strconv.ParseUint(strings.TrimPrefix(string(w), "0o"), 8, 12)
			if err != nil {
				return fmt.Errorf("%s is not an octal mode from 0 to 7777", w.brief())
			}
			o.Mode = uint32(n)
			return nil
		},
		spell: func(o *Op) Word { return Word(fmt.Sprintf("%04o", o.Mode)) },
	}
}

func secondsArg() argument {
	return argument{
		name: "SECONDS",
		read: func(o *Op, w Word) (err error) {
			if o.Seconds, err = strconv.ParseInt(string(w), 10, 64); err != nil {
				return fmt.Errorf("%s is not a whole number of seconds since 1970", w.brief())
			}
			return nil
		},
		spell: func(o *Op) Word { return Word(strconv.FormatInt(o.Seconds, 10)) },
	}
}
