package coverage

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"
)

func symbolsWithModuleAt(t *testing.T, base uint64) *Symbols {
	t.Helper()
	text := fmt.Sprintf("ffffffff81000000 T _stext\nffffffff81000100 t read_block.isra.0\nffffffff81000180 d table\n"+
		"%x t replay\t[myfs]\n%x t mount\t[myfs]\n%[2]x T init_module\t[myfs]\n", base+0x40, base)
	s, err := ReadSymbols(strings.NewReader(text), func(Function) bool { return true })
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestPointsDoNotDependOnWhereAModuleLies(t *testing.T) {
	const here, there = 0xffffffffc0000000, 0xffffffffc0123000
	a, b := symbolsWithModuleAt(t, here), symbolsWithModuleAt(t, there)
	if x, y := a.Hit(here+0x45), b.Hit(there+0x45); x != y || x.Function != "replay" {
		t.Errorf("one instruction is %v and %v", x, y)
	}
	for _, other := range []uint64{here + 0x4a, 0xffffffff81000045} {
		if a.Hit(other).Point == a.Hit(here+0x45).Point {
			t.Errorf("%x has another instruction's point", other)
		}
	}
}

func TestNames(t *testing.T) {
	const base = 0xffffffffc0000000
	s := symbolsWithModuleAt(t, base)
	for address, want := range map[uint64]string{0xffffffff81000190: "read_block", base + 0x3f: "mount",
		base + 0x40: "replay", 1: "unknown"} {
		if got := s.Hit(address).Function; got != want {
			t.Errorf("%x is in %s, want %s", address, got, want)
		}
	}
	if names := s.At(base + 4); len(names) != 2 {
		t.Errorf("a function with two names has %v", names)
	}
}

// Campaigns store points. This one is the published FNV-1a test vector for "a".
func TestHashIsFixed(t *testing.T) {
	if got := hash("a"); got != 0xaf63dc4c8601ec8c {
		t.Errorf("got %x", got)
	}
}

func page(flags uint32, events ...[]uint32) []byte {
	words := slices.Concat(events...)
	var p []byte
	for _, word := range slices.Concat([]uint32{0, 0, uint32(4*len(words)) | flags, 0}, words, call(0xdead)) {
		p = binary.LittleEndian.AppendUint32(p, word)
	}
	return p
}

func call(address uint32) []uint32 { return []uint32{1<<5 | 6, functionEntry, 1, address, 0, 0, 0} }

func TestAppendCalls(t *testing.T) {
	otherEntry := []uint32{6, 5, 1, 9, 0, 0, 0}
	for name, c := range map[string]struct {
		page        []byte
		want        []uint64
		missed, bad bool
	}{
		"calls": {page: page(0, call(1), call(2)), want: []uint64{1, 2}},
		"other events": {page: page(0, []uint32{timeExtend, 7}, otherEntry, []uint32{longEvent, 8, 0},
			[]uint32{1<<5 | paddingEvent, 8, 0}, call(3)), want: []uint64{3}},
		"padded":      {page: page(0, call(1), []uint32{paddingEvent}, call(2)), want: []uint64{1}},
		"overwritten": {page: page(missedEvents|1<<30, call(1)), want: []uint64{1}, missed: true},
		"cut event":   {page: page(0, call(1)[:4]), bad: true},
		"cut page":    {page: page(0, call(1))[:20], bad: true},
	} {
		got, missed, err := AppendCalls(nil, c.page)
		if !slices.Equal(got, c.want) || missed != c.missed || (err != nil) != c.bad {
			t.Errorf("%s: got %v, missed %v, error %v", name, got, missed, err)
		}
	}
}

func FuzzAppendCalls(f *testing.F) {
	f.Add(page(0, call(1), []uint32{longEvent, 8, 0}))
	f.Fuzz(func(t *testing.T, p []byte) {
		if calls, _, _ := AppendCalls(nil, p); len(calls) > len(p)/20 {
			t.Errorf("%d calls in %d bytes", len(calls), len(p))
		}
	})
}
