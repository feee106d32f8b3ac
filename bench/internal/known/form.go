package known

import (
	"crypto/sha256"
	"fmt"
	"strings"

	"github.com/powercut/powercut/bench/internal/results"
	"github.com/powercut/powercut/workload"
)

// Form is a finding without its accidents: names are numbered as they first occur, and numbers and values are left out.
type Form struct {
	ID   string // a digest of the file system, the options, the title and Text
	Text string
}

// formOf takes the workload's text as it is if there are no operations.
func formOf(fs string, f results.Finding, ops []workload.Op) Form {
	text := f.Workload
	if ops != nil {
		text = canonical(ops)
	}
	sum := sha256.Sum256([]byte(strings.Join([]string{fs, f.MkfsOpts, f.MountOpts, f.Title, text}, "\x00")))
	return Form{ID: fmt.Sprintf("%x", sum[:4]), Text: text}
}

func canonical(ops []workload.Op) string {
	names, handles := numbering{}, numbering{}
	var lines []string
	for _, op := range ops {
		words := []string{string(op.Verb)}
		if op.Call != nil {
			words[0] = callName(op.Call)
		}
		if op.Handle != "" {
			words = append(words, "@"+handles.of("h", string(op.Handle)))
		}
		words = append(words, names.ofPath(op.Path), names.ofPath(op.Dest), string(op.Falloc))
		lines = append(lines, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
	}
	return strings.Join(lines, "; ")
}

// A numbering gives each word the number of its first use.
type numbering map[string]int

func (n numbering) of(prefix, word string) string {
	if n[word] == 0 {
		n[word] = len(n) + 1
	}
	return fmt.Sprint(prefix, n[word])
}

// ofPath numbers each component by the path up to it, since A/foo has nothing to do with foo.
func (n numbering) ofPath(p workload.Path) string {
	if p == "" || p == "." {
		return string(p)
	}
	parts := strings.Split(string(p), "/")
	var numbered []string
	for i := range parts {
		numbered = append(numbered, n.of("n", strings.Join(parts[:i+1], "/")))
	}
	return strings.Join(numbered, "/")
}
