package shell

import (
	"os/exec"
	"strings"
	"testing"
)

func TestQuotesOnlyWhereNeeded(t *testing.T) {
	got := Join("mkfs.ext4", "-O", "^has_journal,a=b", "", "it's", "~", "a b")
	if want := `mkfs.ext4 -O ^has_journal,a=b '' 'it'\''s' '~' 'a b'`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestShellReadsEveryByteBack(t *testing.T) {
	words := []string{"", "$(false)", "{a,b}", "é", "plain\n"}
	for b := 1; b < 256; b++ {
		one := string([]byte{byte(b)})
		words = append(words, one, "a"+one+"b", one+"'"+one)
	}
	out, err := exec.Command("/bin/sh", "-c", `printf '%s\0' `+Join(words...)).Output()
	if err != nil {
		t.Fatal(err)
	}
	if want := strings.Join(words, "\x00") + "\x00"; string(out) != want {
		t.Errorf("the shell read %q, want %q", out, want)
	}
}
