package specs

import (
	"bytes"
	"strings"
	"testing"
)

func TestReadAheadTable(t *testing.T) {
	good := readAheadTable{KiB: 128, Header: "C03b 3998\t04", SizeAt: []uint16{12, 508},
		Needed: "failed", Source: "jread"}
	r, err := good.resolve()
	if err != nil || r.Window != 128<<10 || !bytes.Equal(r.Header, []byte{0xc0, 0x3b, 0x39, 0x98, 4}) {
		t.Fatalf("got %+v, %v", r, err)
	}
	if r, err := (&readAheadTable{Header: good.Header}).resolve(); r != nil || err != nil {
		t.Errorf("kib = 0 gives %+v, %v", r, err)
	}
	for _, c := range []struct {
		key   string
		spoil func(*readAheadTable)
	}{
		{"header", func(r *readAheadTable) { r.Header = "" }},
		{"header", func(r *readAheadTable) { r.Header = "c03" }},
		{"header", func(r *readAheadTable) { r.Header = strings.Repeat("00", 513) }},
		{"size_at", func(r *readAheadTable) { r.SizeAt = nil }},
		{"size_at", func(r *readAheadTable) { r.SizeAt = []uint16{509} }},
		{"needed", func(r *readAheadTable) { r.Needed = "" }},
		{"source", func(r *readAheadTable) { r.Source = " " }},
	} {
		bad := good
		c.spoil(&bad)
		if err := bad.validate(); err == nil || !strings.Contains(err.Error(), c.key) {
			t.Errorf("%+v gives %v, which should name %s", bad, err, c.key)
		}
	}
}
