package syzlang

import (
	"encoding/binary"
	"fmt"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/powercut/powercut/workload"
)

const sample = `
include <linux/fs.h>
resource fd_dir[fd]
type small int8[0:9]
define A 0x1
define B 4 # a comment
bits = A, B, 8
texts = "#1", "two"

ioctl$ALL(fd fd_dir, cmd const[7], arg ptr[inout, all])
ioctl$VALUE(fd fd, cmd const[8], n flags[bits, int32])
ioctl$FILE(fd fd, cmd const[9], src fd)
ioctl$NUMBERS(fd fd, cmd const[10], list ptr[in, array[int64]])

all {
	file	fd_dir
	magic	const[-2, int16]
	count	len[items, int8]
	bytes	bytesize[items, int8]
	data	ptr[in, string]
	datalen	len[data, int8]
	total	len[parent, int8]
	which	choice
	items	array[int16]
} [packed]

choice [
	text	string[texts, 4]
	n	small
]
`

func words(line string) []workload.Word {
	var list []workload.Word
	for field := range strings.FieldsSeq(line) {
		list = append(list, workload.Word(field))
	}
	return list
}

func parseSample(t *testing.T) *Description {
	t.Helper()
	d, err := new(Description).Extend("f", sample)
	if err != nil {
		t.Fatal(err)
	}
	return d
}

func TestEncode(t *testing.T) {
	const fdAndMagic, address = "\x00\x00\x00\x00\xfe\xff", "\x00\x00\x00\x00\x00\x00\x00\x00"
	d := parseSample(t)
	for _, c := range []struct {
		name, fields string
		want         workload.Call
	}{
		{"VALUE", "n=A|B|0x10", workload.Call{Request: 8, Value: 0x15}},
		{"FILE", "src=@h", workload.Call{Request: 9, Files: []workload.FileArg{{Size: 4, Handle: "h"}}}},
		{"ALL", "file=a items.1=-1 data=hi", workload.Call{
			Request:  7,
			Buffers:  [][]byte{[]byte(fdAndMagic + "\x02\x04" + address + "\x03\x1a#1\x00\x00\x00\x00\xff\xff"), []byte("hi\x00")},
			Pointers: []workload.Pointer{{Offset: 8, To: 1}},
			Files:    []workload.FileArg{{Size: 4, Path: "a"}},
		}},
		{"ALL", "file=a count=9 which.n=5", workload.Call{
			Request:  7,
			Buffers:  [][]byte{[]byte(fdAndMagic + "\x09\x00" + address + "\x01\x16\x05\x00\x00\x00"), {0}},
			Pointers: []workload.Pointer{{Offset: 8, To: 1}},
			Files:    []workload.FileArg{{Size: 4, Path: "a"}},
		}},
	} {
		if got, err := d.Call(c.name).Encode(words(c.fields)); err != nil || !reflect.DeepEqual(got, &c.want) {
			t.Errorf("%s %s:\n got %+v, %v\nwant %+v", c.name, c.fields, got, err, c.want)
		}
	}
}

func TestEncodeRefusals(t *testing.T) {
	all := parseSample(t).Call("all")
	if _, err := all.Encode(nil); err == nil || !strings.Contains(err.Error(), "file needs a path") {
		t.Errorf("without the descriptor: %v", err)
	}
	for fields, want := range map[string]string{
		"count":                  `"count" is not FIELD=VALUE`,
		"count=1 count=2":        `"count" is set twice`,
		"count=256":              `count: "256" does not fit in 8 bits`,
		"count=C":                `count: unknown constant "C"`,
		"count=":                 `count: "" is not a number`,
		"count.x=1":              `unknown field "count.x"`,
		"magic=1":                "magic is constant",
		"which=1":                "which has parts",
		"which.n=1 which.text=a": "choice is a union",
		"which.text=four":        "which.text is 4 bytes long; the limit is 3",
		"items=1":                "items is an array",
		"items.999999999=1":      `items: "999999999" is not an index`,
		"items.200=1":            "the length of items, 402, does not fit in bytes",
	} {
		if _, err := all.Encode(words("file=a " + fields)); err == nil || !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s:\n got %v\nwant %s", fields, err, want)
		}
	}
}

func TestNumbersRoundTrip(t *testing.T) {
	numbers := parseSample(t).Call("NUMBERS")
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.Int64(), 1, 30).Draw(t, "numbers")
		var fields []workload.Word
		for i, n := range want {
			fields = append(fields, workload.Word(fmt.Sprintf("list.%d=%d", i, n)))
		}
		call, err := numbers.Encode(fields)
		if err != nil {
			t.Fatal(err)
		}
		got := make([]int64, len(call.Buffers[0])/8)
		if _, err := binary.Decode(call.Buffers[0], binary.LittleEndian, got); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, %v", got, err)
		}
	})
}
