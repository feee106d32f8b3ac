package workload

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

func mustParse(t *testing.T, text string) []Op {
	t.Helper()
	w, err := Parse("a.pcw", []byte(text), nil)
	if err != nil {
		t.Fatal(err)
	}
	return w.Ops
}

func TestArguments(t *testing.T) {
	for line, want := range map[string]Op{
		"creat ./A//b/../foo/":     {Verb: Creat, Path: "A/foo"},
		"creat ./@f":               {Verb: Creat, Path: "@f"},
		`creat "a #b\x80\"" # c`:   {Verb: Creat, Path: "a #b\x80\""},
		"creat \"caf\xe9\"":        {Verb: Creat, Path: "caf\xe9"},
		"? rmdir A":                {Verb: Rmdir, Path: "A", MayFail: true},
		"?rmdir A":                 {Verb: Rmdir, Path: "A", MayFail: true},
		"noreplace a b":            {Verb: Noreplace, Path: "a", Dest: "b"},
		"whiteout a b":             {Verb: Whiteout, Path: "a", Dest: "b"},
		"mknod n C 4095 0xfffff":   {Verb: Mknod, Path: "n", Node: CharNode, Major: 4095, Minor: 1<<20 - 1},
		"mknod n s":                {Verb: Mknod, Path: "n", Node: SocketNode},
		"rename a b":               {Verb: Rename, Path: "a", Dest: "b"},
		"symlink /../x l":          {Verb: Symlink, Value: "/../x", Path: "l"},
		"write f 010 16k":          {Verb: Write, Path: "f", Offset: 10, Length: 16 << 10},
		"dwrite @h 1m 0x200 0":     {Verb: Dwrite, Handle: "h", Offset: 1 << 20, Length: 512, HasFill: true},
		"append f 256m 0xAB":       {Verb: Append, Path: "f", Length: 256 << 20, Fill: 0xab, HasFill: true},
		"truncate f 1048576m":      {Verb: Truncate, Path: "f", Length: 1 << 40},
		"falloc f punch 1g 1t":     {Verb: Falloc, Path: "f", Falloc: Punch, Offset: 1 << 30, Length: 1 << 40},
		"clone a 1 b 2 3":          {Verb: Clone, Path: "a", Offset: 1, Dest: "b", DestOffset: 2, Length: 3},
		"chmod f 4755":             {Verb: Chmod, Path: "f", Mode: 0o4755},
		"chown f 1 2":              {Verb: Chown, Path: "f", UID: 1, GID: 2},
		"utimes f -5":              {Verb: Utimes, Path: "f", Seconds: -5},
		`setxattr f user.a "\x00"`: {Verb: Setxattr, Path: "f", Name: "user.a", Value: "\x00"},
		`setxattr f user.a ""`:     {Verb: Setxattr, Path: "f", Name: "user.a"},
		"tmpfile @t .":             {Verb: Tmpfile, Handle: "t", Path: "."},
		"linkfd @h new":            {Verb: Linkfd, Handle: "h", Dest: "new"},
	} {
		want.Line = 2
		if got := mustParse(t, "open @h f\n"+line)[1]; got != want {
			t.Errorf("%s:\n got %#v\nwant %#v", line, got, want)
		}
	}
}

func TestUntidyTextReadsLikeClean(t *testing.T) {
	const clean = "mkdir Ünï\nwrite Ünï/文 0 16k 0xab\nfalloc Ünï/文 keep 0 1m\nrepeat 2 creat f%d\n"
	encode := func(order unicode.Endianness) string {
		text, err := unicode.UTF16(order, unicode.UseBOM).NewEncoder().String(clean)
		if err != nil {
			t.Fatal(err)
		}
		return text
	}
	for name, text := range map[string]string{
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":               strings.ReplaceAll(clean, "\n", "\r"),
		"UTF-8 BOM":        "\ufeff" + clean,
		"UTF-16LE":         encode(unicode.LittleEndian),
		"UTF-16BE":         encode(unicode.BigEndian),
		"tabs":             strings.ReplaceAll(clean, " ", "\t \u00a0"),
		"no final newline": strings.TrimSpace(clean),
		"blank lines":      clean + "\n \n\t\n",
		"comments":         strings.ReplaceAll(clean, "\n", " # it's \"\n"),
		"upper case":       "MKDIR Ünï\nWrite Ünï/文 0 16K 0XAB\nFALLOC Ünï/文 KEEP 0 1M\nREPEAT 2 CREAT f%d\n",
	} {
		if got, want := mustParse(t, text), mustParse(t, clean); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, want %v", name, got, want)
		}
	}
}

func TestRepeat(t *testing.T) {
	want := []Op{
		{Line: 2, Verb: Write, MayFail: true, Path: "f1-1", Offset: 1024, Length: 1},
		{Line: 2, Verb: Write, MayFail: true, Path: "f2-2", Offset: 2048, Length: 1},
	}
	for _, start := range []string{"? repeat 2", "repeat 2 ?"} {
		if got := mustParse(t, "# pcw 1\n"+start+" write f%d-%d %dk 1"); !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %v, want %v", start, got, want)
		}
	}
}

func TestLegalSequences(t *testing.T) {
	for text, want := range map[string]int{
		"repeat 20000 link A/foo A/foo_link_%d":                             20000,
		"open @f a\nopen @f b\nclose @f\nremount":                           4,
		"open @f a\nfreeze\nread a 0 1\nfsync @f\ndropcaches\nclose @f":     6,
		"freeze\nsync\nthaw\ncreat a\nfreeze":                               5,
		"sync\n# pcw 2":                                                     1,
		"write a 0 128m\nappend a 128m\nclone a 0 b 0 1t\nread a 0 1048576": 4,
	} {
		if got := len(mustParse(t, text)); got != want {
			t.Errorf("%q: %d operations, want %d", text, got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	long := strings.Repeat("x", 255)
	for _, c := range []struct{ text, want string }{
		{"", "1: the workload has no operations"},
		{"# only this\n\n", "1: the workload has no operations"},
		{"# pcw 2\nnewer", "1: the workload is in format version 2"},
		{"sync\r\n\r\nfsnyc a", `3: unknown operation "fsnyc"; did you mean "fsync"?`},
		{"create a", `1: unknown operation "create"; did you mean "creat"?`},
		{"?", "1: an operation must follow"},
		{"write a 0", `1: LEN is missing from "write P OFF LEN [BYTE]"`},
		{"creat a b", `1: "b" is one argument too many for "creat P"`},
		{"write a -1 1", `1: write OFF: "-1" is not a number`},
		{"write a 0 1.5k", `1: write LEN: "1.5k" is not a number`},
		{"write a 0 1 256", `1: write BYTE: "256" is too large`},
		{"truncate a 17592186044416m", `1: truncate SIZE: "17592186044416m" is too large`},
		{"truncate a 9223372036854775808", `1: truncate SIZE: "9223372036854775808" is too large`},
		{"falloc a keep 9223372036854775807 1", "1: the range ends past"},
		{"clone a 0 b 9223372036854775807 1", "1: the range ends past"},
		{"falloc a hole 0 1", `1: falloc MODE: "hole" is not one of`},
		{"mknod n b", `1: MAJOR is missing`},
		{"mknod n b 8", `1: MINOR is missing`},
		{"mknod n s 8 0", `1: "8" is one argument too many`},
		{"mknod n p", `1: mknod TYPE: "p" is not one of [c b s]`},
		{"mknod n c 4096 0", `1: mknod MAJOR: "4096" is too large; the limit is 4095`},
		{"open @f a\nwhiteout b a\nfreeze\nclose @f", "4: close would block for ever"},
		{"chmod a 788", `1: chmod MODE: "788" is not an octal mode`},
		{"chmod a 10000", `1: chmod MODE: "10000" is not an octal mode`},
		{"utimes a now", `1: utimes SECONDS: "now" is not`},
		{"creat /a", `1: creat P: "/a" is absolute`},
		{"rename a b/../../c", `1: rename NEW: "b/../../c" leaves the file system`},
		{`creat ""`, "1: creat P: the path is empty"},
		{`creat "a\x00"`, `1: creat P: "a\x00" holds a NUL`},
		{`symlink "a\x00" b`, `1: symlink TARGET: "a\x00" holds a NUL`},
		{"sync\ncreat a\x00", "2: the line holds a NUL"},
		{"creat x" + long, "256 bytes long; the limit for a name is 255"},
		{"creat " + strings.Repeat(long+"/", 17), "the limit for a path is 4095"},
		{"setxattr a user.a " + strings.Repeat("v", 65537), "1: setxattr VALUE: it is 65537 bytes"},
		{`creat "a`, "1: a quote is not closed"},
		{`creat "a\q"`, "1: bad escape"},
		{"creat @f", "1: creat P: a handle cannot stand here"},
		{"open f a", `1: open @H: "f" is not a handle`},
		{"fsync @", "1: fsync P: a handle needs a name"},
		{"fsync @f", `1: the handle "@f" is not open`},
		{"open @f a\nclose @f\nclose @f", `3: the handle "@f" is not open`},
		{"open @g a\nopen @f a\nremount", `3: remount while "@f" is open, since line 2`},
		{"freeze\n? mkdir a", "2: mkdir would block for ever"},
		{"open @f a\nsettle", `2: settle while "@f" is open, since line 1`},
		{"freeze\nsettle", "2: settle would block for ever"},
		{"freeze\nremount", "2: remount would block for ever"},
		{"tmpfile @t .\nfreeze\nclose @t", "3: close would block for ever"},
		{"open @f a\nunlink a\nfreeze\nclose @f", "4: close would block for ever"},
		{"freeze\nfreeze", "2: the file system is already frozen, since line 1"},
		{"thaw", "1: thaw without a freeze"},
		{"repeat 3", "1: repeat needs a count and an operation"},
		{"repeat 0 sync", `1: repeat N: "0" is not a count`},
		{"repeat 99999999999 sync", "the limit of 20000"},
		{"repeat 9 ? repeat 9 sync", "1: a repeat cannot hold another"},
		{"repeat 20000 sync\nsync", "2: the workload has more than the limit of 20000"},
		{"repeat 5000 creat " + long, "1: with every repeat written out"},
		{"repeat 20000 creat " + strings.Repeat("./", 100_000), "1: with every repeat written out"},
		{"write a 0 257m", "1: write LEN: 269484032 is more than the limit of 256 MiB"},
		{"write a 0 256m\ncopy a 0 b 0 1", "2: the workload writes more than the limit"},
		{strings.Repeat("\n", maxText+1), " the file is larger than the limit of 1 MiB"},
		{"ioctl X a", "1: ioctl is not supported"},
	} {
		_, err := Parse("a.pcw", []byte(c.text), nil)
		if _, ok := errors.AsType[*Error](err); !ok || !strings.HasPrefix(err.Error(), "a.pcw:") || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.60q:\n got %v\nwant %s", c.text, err, c.want)
		}
	}
}

func TestReadFile(t *testing.T) {
	dir := t.TempDir()
	good, huge, fifo := filepath.Join(dir, "good"), filepath.Join(dir, "huge"), filepath.Join(dir, "fifo")
	err := errors.Join(
		os.WriteFile(good, []byte("sync\n"), 0o600),
		os.WriteFile(huge, nil, 0o600),
		os.Truncate(huge, 1<<36),
		syscall.Mkfifo(fifo, 0o600),
	)
	if err != nil {
		t.Fatal(err)
	}
	if w, err := ReadFile(good, nil); err != nil || w.Name != good || w.String() != "sync\n" {
		t.Errorf("got %v, %v", w, err)
	}
	for path, want := range map[string]string{
		huge:       errTooLarge.Error(),
		fifo:       "not a regular file",
		dir:        "not a regular file",
		os.DevNull: "not a regular file",
	} {
		if _, err := ReadFile(path, nil); err == nil || err.Error() != path+": "+want {
			t.Errorf("got %v, want %s: %s", err, path, want)
		}
	}
	if _, err := ReadFile(filepath.Join(dir, "absent"), nil); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("got %v for a missing file", err)
	}
}
