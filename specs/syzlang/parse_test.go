package syzlang

import (
	"errors"
	"reflect"
	"strings"
	"testing"

	"github.com/powercut/powercut/workload"
)

func TestLayout(t *testing.T) {
	for _, c := range []struct {
		body    string
		size    int
		offsets []int
	}{
		{"{\na int8\nb int32\nc int16\n}", 12, []int{0, 4, 8}},
		{"{\na int8\nb int32\nc int16\n} [packed]", 7, []int{0, 1, 5}},
		{"{\na int8\nb int32\n} [packed, align[4]]", 8, []int{0, 1}},
		{"{\na fd\nb ptr[in, int8]\n} [size[40]]", 40, []int{0, 8}},
		{"[\na array[int8, 9]\nb int64\n]", 16, []int{0, 0}},
		{"{\na int8\nb u\n}\nu [\nx int16\ny string[\"\", 3]\n]", 6, []int{0, 2}},
		{"{\na len[b, int8]\nb array[int32]\n}", 4, []int{0, 4}},
	} {
		d, err := new(Description).Extend("f", "ioctl$X(fd fd, cmd const[1], arg ptr[in, s])\ns "+c.body)
		if err != nil {
			t.Error(err)
			continue
		}
		s := d.Calls[0].Arg.Type.(*Pointer).Elem.(*Struct)
		var offsets []int
		for _, f := range s.Fields {
			offsets = append(offsets, f.Offset)
		}
		if s.Size() != c.size || !reflect.DeepEqual(offsets, c.offsets) {
			t.Errorf("%q: size %d and offsets %v, want %d and %v", c.body, s.Size(), offsets, c.size, c.offsets)
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"\nioctl$X(fd fd, cmd const[X])":     "2: unknown constant X",
		"s {\na flags[f, int8]\n}\nf = 1, B": "4: unknown constant B",
		"s {\na t\n}\nt {\nb int8\nc vma\n}": "6: unsupported type vma",
		"s {\na fd:3\n}":                     "2: unsupported construct: the bit field",
		"s {\na int8:9\n}":                   "2: a bit field of int8 has from 1 to 8 bits",
		"s {\na int23\n}":                    "2: unknown or unsupported type int23",
		"s {\na flags[none, int8]\n}":        "2: unknown set of flags none",
		"\nkeys = `abc`":                     "2: `abc` is not binary data",
		"keys = `ab":                         "1: syntax error",
		"s {\na len[t, int8]\n}\nt {\nb int8\n}\nioctl$X(fd fd, cmd const[1], arg ptr[in, s])": "7: s has a length of t",
		"type t[X] t[array[X]]\ntype u t[int8]":                                                "1: the template t expands too far",
		"type t[X] X\ntype u t":                                                                "2: t takes 1 arguments, not 0",
		"ioctl$X(fd fd, cmd const[1]) (disabled)":                                              `1: syntax error at "("`,
		"s {\na int32 (out_overlay)\n}":                                                        "2: unsupported construct: the attribute out_overlay",
		"s {\na ptr[in, s]\n}":                                                                 "2: unsupported construct: s refers to itself",
		"s {\na array[int8]\nb int8\n}":                                                        "3: only the last field",
		"s {\na len[b, int8]\n}":                                                               "2: a is the length of b, which is not a field",
		"s {\na int8\na int8\n}":                                                               "3: s has two fields called a",
		"s {\na const[256, int8]\n}":                                                           "2: 256 does not fit in 8 bits",
		"s {\na array[int64, 1000000]\n}":                                                      "2: the argument is larger than",
		"s {\na int64\n} [size[4]]":                                                            "1: the fields of s take 8 bytes",
		"s {\na int8\n} [varlen]":                                                              "1: unsupported attribute varlen",
		"s {\na int8\n":                                                                        "1: s has no closing }",
		"s {\n}":                                                                               "1: s has no fields",
		"type t[X, X] int8":                                                                    "1: t has two parameters",
		"type fd int8":                                                                         "1: fd is a built-in type",
		"define A 1 << 3":                                                                      `1: syntax error at "<"`,
		"define A 1\ndefine A 2":                                                               "2: A is defined twice",
		"openat(fd fd)":                                                                        "1: syntax error: expected a call of the form ioctl$NAME",
		"ioctl$X(fd int8, cmd const[1])":                                                       "1: a call takes",
		"ioctl$X(fd fd, cmd const[0x100000000])":                                               "1: the request 0x100000000 does not fit",
		"type t " + strings.Repeat("array[", 10_000):                                           "1: the type is nested too deeply",
	} {
		if _, err := new(Description).Extend("f", text); err == nil || !strings.HasPrefix(err.Error(), "f:"+want) {
			t.Errorf("%.60q:\n got %v\nwant %s", text, err, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample, "", "file=a items.1=2 which.text=x data=abc")
	f.Add(toyTypes+toyCalls, toyConstants, "src=a")
	for _, c := range encodings {
		f.Add("ioctl$X(fd fd, cmd const[1], arg ptr[in, s])\ns "+c.body, "", c.fields)
	}
	f.Fuzz(func(t *testing.T, text, constants, fields string) {
		for _, files := range []struct {
			own     string
			imports []Import
		}{
			{text, nil}, {"", []Import{{"g", text, "g.const", constants}}},
		} {
			d, err := new(Description).Extend("f", files.own, files.imports...)
			if err != nil {
				if e, ok := errors.AsType[*workload.Error](err); !ok || e.Line < 1 {
					t.Fatalf("%v has no line", err)
				}
				continue
			}
			for _, decl := range d.Calls {
				if call, err := decl.Encode(words(fields)); err == nil {
					checkBounds(t, call)
				}
			}
		}
	})
}

func checkBounds(t *testing.T, call *workload.Call) {
	t.Helper()
	for _, p := range call.Pointers {
		if p.Offset+pointerSize > len(call.Buffers[p.Buffer]) || len(call.Buffers[p.To]) == 0 {
			t.Fatalf("%+v is out of bounds", p)
		}
	}
	for _, file := range call.Files {
		if len(call.Buffers) > 0 && file.Offset+file.Size > len(call.Buffers[file.Buffer]) {
			t.Fatalf("%+v is out of bounds", file)
		}
	}
}
