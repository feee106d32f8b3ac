package workload

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func hostileText() *rapid.Generator[string] {
	piece := rapid.OneOf(
		rapid.SampledFrom([]string{" ", "\t", "\r", "\n", `"`, `\`, "#", "@", "?", "%d", "=", ".", "\ufeff", "\u00a0", "\u2028"}),
		rapid.Map(rapid.ByteMin(1), func(b byte) string { return string([]byte{b}) }),
		rapid.Map(rapid.Rune(), func(r rune) string { return string(max(r, 1)) }),
	)
	return rapid.Map(rapid.SliceOfN(piece, 1, 6), func(pieces []string) string { return strings.Join(pieces, "") })
}

func hostilePath() *rapid.Generator[Path] {
	name := hostileText().Filter(func(s string) bool { return s != "." && s != ".." && !strings.Contains(s, "/") })
	return rapid.Map(rapid.SliceOfN(name, 1, 3), func(names []string) Path { return Path(strings.Join(names, "/")) })
}

// drawOp fills the fields itself, so that the grammar is not tested against the grammar.
func drawOp(t *rapid.T, open Handle) Op {
	op := Op{Verb: rapid.SampledFrom(Verbs()).Draw(t, "verb"), MayFail: rapid.Bool().Draw(t, "mayFail")}
	is := func(verbs ...Verb) bool { return slices.Contains(verbs, op.Verb) }
	size := func(bits int) int64 {
		return rapid.Int64Range(0, 1<<(bits-20)).Draw(t, "size") << rapid.SampledFrom([]int{0, 10, 20}).Draw(t, "unit")
	}
	switch {
	case is(Crash):
	case is(Reconfigure), is(Remount) && rapid.Bool().Draw(t, "hasOptions"):
		op.Options = rapid.StringMatching(`x[!-+\--~]{0,9}(,y[a-z=]{0,5})?`).Draw(t, "options")
	case is(Sync, Freeze, Thaw, Dropcaches, Settle, Remount, Hold, Wait, Fail):
	case is(Open, Tmpfile):
		op.Handle, op.Path = open, hostilePath().Draw(t, "path")
	case is(Close, Linkfd), !is(Creat, Mkdir, Rmdir, Unlink, Mkfifo, Mknod, Link, Symlink, Rename, Exchange,
		Noreplace, Whiteout) && rapid.Bool().Draw(t, "byHandle"):
		op.Handle = open
	default:
		op.Path = hostilePath().Draw(t, "path")
	}
	writes := is(Write, Dwrite, Swrite, Dswrite, Uringwrite, Uringdwrite, Aiowrite, Aiodwrite, Atomicwrite, Mwrite, Append)
	if writes && rapid.Bool().Draw(t, "hasFill") {
		op.Fill, op.HasFill = rapid.Byte().Draw(t, "fill"), true
	}
	if writes || is(Truncate, Falloc, Clone, Copy, Read, Msync, Syncrange, Writeback) {
		op.Length = size(28)
		if is(Atomicwrite) {
			op.Length = size(22)
		}
		if !is(Append, Truncate) {
			op.Offset = size(62)
		}
	}
	if is(Link, Rename, Exchange, Noreplace, Whiteout, Clone, Copy, Linkfd) {
		op.Dest = hostilePath().Draw(t, "dest")
	}
	switch op.Verb {
	case Clone, Copy:
		op.DestOffset = size(62)
	case Falloc:
		op.Falloc = rapid.SampledFrom([]FallocMode{Alloc, Keep, Punch, Zero, ZeroKeep, Collapse, Insert}).Draw(t, "falloc")
	case Mknod:
		op.Node = rapid.SampledFrom([]NodeType{CharNode, BlockNode, SocketNode}).Draw(t, "node")
		if op.Node != SocketNode {
			op.Major, op.Minor = rapid.Uint32Max(1<<12-1).Draw(t, "major"), rapid.Uint32Max(1<<20-1).Draw(t, "minor")
		}
	case Hold, Fail:
		op.Request = rapid.SampledFrom([]RequestKind{WriteRequest, FlushRequest}).Draw(t, "request")
		op.Count = rapid.Uint32Max(9).Draw(t, "count")
	case Chmod:
		op.Mode = rapid.Uint32Max(0o7777).Draw(t, "mode")
	case Chown:
		op.UID, op.GID = rapid.Uint32().Draw(t, "uid"), rapid.Uint32().Draw(t, "gid")
	case Utimes:
		op.Seconds = rapid.Int64().Draw(t, "seconds")
	case Symlink:
		op.Value = hostileText().Draw(t, "target")
	case Setxattr:
		op.Name, op.Value = hostileText().Draw(t, "name"), string(rapid.SliceOf(rapid.Byte()).Draw(t, "value"))
	case Removexattr:
		op.Name = hostileText().Draw(t, "name")
	}
	op.Thread = op.MayOverlap() && !is(Hold, Wait, Fail, Fill) && rapid.Bool().Draw(t, "thread")
	return op
}

// rapid prints the seed of a failure, and -rapid.seed repeats it.
func TestAnyOpRoundTrips(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		handle := Handle(hostileText().Draw(t, "handle"))
		for range 20 {
			op := drawOp(t, handle)
			before := Op{Line: 1, Verb: Open, Handle: handle, Path: "."}
			if op.Verb == Thaw || op.Verb == Remount || op.Verb == Settle {
				before = Op{Line: 1, Verb: map[Verb]Verb{Thaw: Freeze, Remount: Sync, Settle: Sync}[op.Verb]}
			}
			op.Line = 2
			want := &Workload{Ops: []Op{before, op}}
			got, err := Parse("a.pcw", []byte(want.String()), nil)
			if err != nil || !slices.Equal(got.Ops, want.Ops) {
				t.Fatalf("%#v\nis written as\n%sand read as %v, %v", op, want, got, err)
			}
		}
	})
}

func TestStringIsPlain(t *testing.T) {
	const text = "? write A/é 1025k 2m 0x0a\nchmod \"a b\" 0644\nfsync ./@f\nsync\n"
	if got := (&Workload{Ops: mustParse(t, text)}).String(); got != text {
		t.Errorf("got %q, want %q", got, text)
	}
}

func FuzzParse(f *testing.F) {
	f.Add("# pcw 1\nmkdir A\r\nopen @f \"A/a\\x80 b\"\nrepeat 3 ? write @f %dk 4K 0xab\nclose @f\nfreeze\nthaw\n")
	f.Add("hold write 2\n& ? fsync a\nrepeat 2 &append a 1\nwait\n")
	f.Add("\xff\xfes\x00y\x00n\x00c\x00")
	for _, verb := range Verbs() {
		f.Add(string(verb) + strings.Repeat(" 1", len(verb.arguments())))
	}
	f.Fuzz(func(t *testing.T, text string) {
		w, err := Parse("a.pcw", []byte(text), nil)
		if err != nil {
			if _, ok := errors.AsType[*Error](err); !ok {
				t.Fatalf("%v is not an *Error", err)
			}
			return
		}
		for i := range w.Ops {
			w.Ops[i].Line = i + 1
		}
		if got := mustParse(t, w.String()); !slices.Equal(got, w.Ops) {
			t.Fatalf("got %#v, want %#v", got, w.Ops)
		}
	})
}
