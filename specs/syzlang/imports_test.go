package syzlang

import (
	"encoding/hex"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/powercut/powercut/workload"
)

const toyCalls = `meta noextract
incdir <fs/toy>
include <uapi/linux/toy.h>
resource fd_toyctl[fd]: -1
resource fd_toyfile[fd]
openat$toyctl(fd const[AT_FDCWD], file ptr[in, string["/dev/toy"]]) fd_toyctl
openat$toyfile(fd const[AT_FDCWD], file ptr[in, filename]) fd_toyfile (timeout[50])
ioctl$TOY_COPY(fd fd_toyfile, cmd const[TOY_COPY], arg ptr[in, toy_copy, opt])
ioctl$TOY_SCAN(fd fd_toyctl, cmd const[1])
ioctl$TOY_OLD(fd fd, cmd const[TOY_OLD])
ioctl$TOY_HALT(fd fd, cmd const[2]) (disabled)
ioctl$TOY_FREEZE(fd fd, cmd const[0xc0045877])
ioctl$TOY_OPEN(fd fd, cmd const[3]) fd
ioctl$TOY_PAIR(fd fd, cmd const[4], arg ptr[out, array[fd, 2]])
ioctl$TOY_ELSEWHERE(fd fd, cmd const[5], arg ptr[in, no_such])
ioctl$TOY_IF(fd fd, cmd const[6], arg ptr[in, toy_if])
ioctl$TOY_WHENCE(fd fd_dir, cmd const[7], arg flags[whence])
`

const toyTypes = `define TOY_TAG_SIZE sizeof(struct toy_tag) + 1
toy_copy {
	src	align64[fd]
	flags	flags[toy_flags, int32]
	tag	array[int8, TOY_TAG_SIZE]
}
toy_if {
	kind	int8
	more	int8	(if[value[kind] & 1 == 0 || value[kind] != 2])
}
toy_flags = TOY_FAST, TOY_GONE, toy_more_flags
toy_more_flags = 8
`

const toyConstants = `# generated
arches = 386, amd64, arm
TOY_COPY = 386:arm:1, amd64:1075340289
TOY_FAST = 2, arm:4
TOY_GONE = ???
TOY_OLD = 9, amd64:???
TOY_TAG_SIZE = 3
`

func toyImports() []Import {
	return []Import{{"calls", toyCalls, "calls.const", toyConstants}, {"types", toyTypes, "types.const", ""}}
}

func TestImportUsesWhatItCanAndListsTheRest(t *testing.T) {
	d, err := new(Description).Extend("f", "", toyImports()...)
	if err != nil {
		t.Fatal(err)
	}
	want := []string{
		"calls:6 openat$toyctl: only calls of the form ioctl$NAME",
		"calls:7 openat$toyfile: only calls of the form ioctl$NAME",
		"types:11 TOY_GONE: no .const file has a value",
		"calls:9 ioctl$TOY_SCAN: fd_toyctl comes from openat$toyctl",
		"calls:10 ioctl$TOY_OLD: no .const file has a value of TOY_OLD for amd64",
		`calls:11 ioctl$TOY_HALT: it is marked "disabled"`,
		"calls:12 ioctl$TOY_FREEZE: later operations would block",
		"calls:13 ioctl$TOY_OPEN: it returns a descriptor",
		"calls:14 ioctl$TOY_PAIR: it returns a descriptor",
		"calls:15 ioctl$TOY_ELSEWHERE: no file here declares the type no_such",
		"calls:16 ioctl$TOY_IF: unsupported construct: the attribute if of a field (types:9)",
		"calls:17 whence: no file here declares this set",
	}
	if len(d.Skipped) != len(want) || len(d.Calls) != 2 {
		t.Fatalf("%d calls; skipped %v", len(d.Calls), d.Skipped)
	}
	for i, s := range d.Skipped {
		if got := fmt.Sprintf("%s:%d %s: %s", s.File, s.Line, s.Name, s.Reason); !strings.HasPrefix(got, want[i]) {
			t.Errorf("got %s\nwant %s", got, want[i])
		}
	}
	// The request states 24 bytes, of which the file describes 16.
	memory := make([]byte, 24)
	copy(memory[8:], "\x0a\x00\x00\x00\xff\x00\x01")
	wantCall := &workload.Call{Request: 0x40186401, Buffers: [][]byte{memory}, Files: []workload.FileArg{{Size: 4, Path: "a"}}}
	got, err := d.Call("TOY_COPY").Encode(words("src=a flags=TOY_FAST|8 tag=`ff0001`"))
	if err != nil || !reflect.DeepEqual(got, wantCall) || d.Call("TOY_COPY").On != "fd" {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestOwnFileComesBeforeImports(t *testing.T) {
	parent, err := new(Description).Extend("f", "ioctl$TOY_COPY(fd fd, cmd const[77])")
	if err != nil {
		t.Fatal(err)
	}
	const own = "type no_such int16\nresource fd_toyctl[fd]\nioctl$TOY_HALT(fd fd, cmd const[TOY_FAST], arg ptr[in, toy_copy])"
	d, err := parent.Extend("g", own, toyImports()...)
	if err != nil {
		t.Fatal(err)
	}
	for name, want := range map[string]Call{
		"TOY_COPY": {Request: 77}, "TOY_HALT": {Request: 2},
		"TOY_ELSEWHERE": {Request: 5, Imported: true}, "TOY_SCAN": {Request: 1, Imported: true},
	} {
		if got := d.Call(name); got == nil || got.Request != want.Request || got.Imported != want.Imported {
			t.Errorf("%s: got %+v", name, got)
		}
	}
}

func TestFileForAnotherArchitectureIsSkipped(t *testing.T) {
	d, err := new(Description).Extend("f", "", Import{File: "g", Text: "meta arches[\"arm\"]\nioctl$X(fd fd, cmd const[1])"})
	if err != nil || len(d.Calls) != 0 || len(d.Skipped) != 1 {
		t.Errorf("got %+v, %v", d, err)
	}
}

func TestSyntaxErrorsInImportsAreErrors(t *testing.T) {
	for _, c := range []struct{ text, constants, want string }{
		{"\nread(fd fd, buf", "", `g:2: expected a name, number or string before the end`},
		{"unused {\na int8\n", "", "g:1: unused has no closing }"},
		{"s {\na int8 (if[value[a]\n}", "", `g:2: expected "]"`},
		{"s {\na const[0xg, int8]\n}", "", "g:2: 0xg is not a 64-bit number"},
		{"define A", "", "g:1: expected a value"},
		{"type a int8\ntype a int8", "", "g:2: a is already declared on line 1"},
		{"", "arches = amd64\nA 1", "c:2: syntax error"},
		{"", "A = arm:one", "c:1: one is not a 64-bit number"},
		{"", "A =", "c:1: syntax error"},
		{"", "A = 1, 2", "c:1: more than one value"},
		{"", "A = 1\nA = 2", "c:2: A is given twice"},
	} {
		_, err := new(Description).Extend("f", "", Import{"g", c.text, "c", c.constants})
		if err == nil || !strings.HasPrefix(err.Error(), c.want) {
			t.Errorf("%q, %q:\n got %v\nwant %s", c.text, c.constants, err, c.want)
		}
	}
}

func TestConstants(t *testing.T) {
	for text, want := range map[string]map[string]uint64{
		toyConstants:                         {"TOY_COPY": 0x40186401, "TOY_FAST": 2, "TOY_TAG_SIZE": 3},
		"arches = arm\nA = 1":                {},
		"A = amd64:1, 2\r\nB=0x10 # sixteen": {"A": 1, "B": 16},
	} {
		if got, err := parseConstants("c", text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}

// encodings has the body of a struct or union s, what a workload sets, and the memory of each buffer.
var encodings = []struct{ body, fields, want string }{
	{"{\na int8:3\nb int8:6\nc int32:20\nd int16be\n}", "a=5 b=-1 c=1 d=0x1234", "053f00000100000012340000"},
	{"{\na int8\nb const[3, int16:2]\nc int16[0:3]\n} [packed]", "c=1", "00030100"},
	{"{\na int8['x']\nb fmt[hex, int32]\n}", "b=255", "78" + hex.EncodeToString([]byte("0x00000000000000ff"))},
	{"{\na array[int8]\nn len[a, int16]\nat offsetof[n, int8]\n} [packed]", "a=`0a000b`", "0a000b030003"},
	{"{\na optional[int16]\nb int8\n} [packed]", "a.void= b=1", "01"},
	{"{\na optional[int16]\nb int8\n} [packed]", "a.val=2 b=1", "020001"},
	{"{\na array[t, 2:5]\nn bytesize2[a, int8]\n} [packed]\nt {\nx string\n}", "a.1.x=ab", "0061620002"},
	{"{\nh t\nb array[int16, 3]\n}\nt {\nall len[s, int8]\nn bitsize[s:b, int8]\n}", "", "0830000000000000"},
	{"{\nh t[7, int16]\n}\ntype t[K, T] {\nk const[K, int8]\nn len[t, int8]\nv T\n} [align[8]]", "h.v=1", "0708010000000000"},
	{"{\nk stringnoz[`00ff`]\nb int8\n}", "", "00ff00"},
	{"{\nk string[`00ff`, 4]\n}", "k=`01`", "01000000"},
	{"{\nk array[int8, 4]\n}", "k=ab", "61620000"},
	{"{\nk string\n}", "k=`61`", "6036316000"}, // a text field takes backquotes as text
	{"{\np ptr[in, stringnoz[`00ff`]]\nn len[p, int64]\n}", "p=`010203`", "00000000000000000300000000000000 010203"},
	{"{\nv iovec_in\n}", "v.addr=`0100`", "00000000000000000200000000000000 0100"},
}

func TestEncodings(t *testing.T) {
	for _, c := range encodings {
		text := "ioctl$X(fd fd, cmd const[1], arg ptr[in, s])\ns " + c.body
		for own, other := range map[string]string{text: "", "": text} {
			d, err := new(Description).Extend("f", own, Import{File: "g", Text: other})
			if err != nil || len(d.Calls) != 1 {
				t.Fatalf("%q: %v %v", c.body, err, d)
			}
			call, err := d.Calls[0].Encode(words(c.fields))
			if err != nil {
				t.Fatalf("%q: %v", c.body, err)
			}
			if got := strings.Trim(fmt.Sprintf("%x", call.Buffers), "[]"); got != c.want {
				t.Errorf("%q with %s:\n got %s\nwant %s", c.body, c.fields, got, c.want)
			}
		}
	}
}

// Version 1 of specs let a file declare these names.
func TestOwnNamesHideNewerBuiltInTypes(t *testing.T) {
	const text = "type void int8\ntype bool8 int16\ntype opt int8\nmeta {\na void\nb bool8\nc array[opt]\n}\n" +
		"ioctl$X(fd fd, cmd const[1], arg ptr[in, meta])"
	d, err := new(Description).Extend("f", text)
	if err != nil {
		t.Fatal(err)
	}
	call, err := d.Calls[0].Encode(words("a=1 b=0x302 c.0=4"))
	if err != nil || string(call.Buffers[0]) != "\x01\x00\x02\x03\x04" {
		t.Errorf("got %+v, %v", call, err)
	}
}
