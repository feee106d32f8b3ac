package workload

import (
	"bytes"
	"strings"
	"testing"
)

func TestBytes(t *testing.T) {
	for word, want := range map[Word]string{"`00fF`": "\x00\xff", "``": "", "a\x00b": "a\x00b", "0xyz": "0xyz"} {
		if got, err := word.Bytes(); err != nil || string(got) != want {
			t.Errorf("%q: got %q, %v", word, got, err)
		}
	}
	for _, word := range []Word{"`", "`00", "`0`", "`0g`", "`0x00`", "0x789c"} {
		if _, err := word.Bytes(); err == nil || !strings.Contains(err.Error(), "between backquotes") {
			t.Errorf("%q: got %v", word, err)
		}
	}
}

func FuzzBytes(f *testing.F) {
	f.Add([]byte("`00ff` #\"\x00"))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = Word(data).Bytes() // it must not panic
		words, err := split(join([]Word{BytesWord(data)}))
		if err != nil || len(words) != 1 {
			t.Fatalf("got %q, %v", words, err)
		}
		if got, err := words[0].Bytes(); err != nil || !bytes.Equal(got, data) {
			t.Fatalf("got %x, %v", got, err)
		}
	})
}
