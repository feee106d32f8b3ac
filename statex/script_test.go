package statex

import (
	"bytes"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
)

var update = flag.Bool("update", false, "rewrite the expected states in testdata")

// TestScripts runs the cases that testdata/README.md describes.
func TestScripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txt")
	if err != nil || len(files) == 0 {
		t.Fatalf("no scripts: %v", err)
	}
	for _, file := range files {
		t.Run(filepath.Base(file), func(t *testing.T) {
			text, err := os.ReadFile(file)
			if err != nil {
				t.Fatal(err)
			}
			var cases []string
			for c := range strings.SplitSeq(string(text), "\n\n") {
				input, want, _ := strings.Cut(c, "----")
				got := runScript(t, input)
				if !*update && got != strings.TrimSpace(want) {
					t.Errorf("%s---- got\n%s\n---- want%s", input, got, want)
				}
				cases = append(cases, input+"----\n"+got+"\n")
			}
			if *update {
				if err := os.WriteFile(file, []byte(strings.Join(cases, "\n")), 0o644); err != nil {
					t.Fatal(err)
				}
			}
		})
	}
}

type script struct {
	*testing.T
	base        []byte
	log         []Entry
	lose, after int
}

func runScript(t *testing.T, input string) string {
	s := script{T: t}
	for line := range strings.Lines(input) {
		if words := strings.Fields(line); words[0] != "#" {
			s.read(words)
		}
	}
	space, err := NewSpace(s.log, Model{}, bytes.NewReader(s.base))
	if err != nil {
		return err.Error()
	}
	space = space.After(s.after)
	var out strings.Builder
	for state := range space.Enumerate(s.lose) {
		fmt.Fprintf(&out, "at %d: %s", state.Position(), s.draw(state))
		if torn, ok := state.Torn(); ok {
			fmt.Fprintf(&out, "  torn %d, %d of %d blocks missing", torn.Entry, torn.Blocks, torn.Of)
		}
		for _, lost := range state.Lost() {
			fmt.Fprintf(&out, "  lost %d", lost.Entry)
		}
		out.WriteString("\n")
	}
	return out.String() + fmt.Sprintf("count: %v; with any loss: %v", space.Count(s.lose), space.Count(AnyLoss))
}

func (s *script) read(words []string) {
	switch words[0] {
	case "disk":
		s.base = paint(words[1:])
	case "lose":
		s.lose = int(s.number(words[1]))
	case "after":
		s.after = int(s.number(words[1]))
	case strconv.Itoa(len(s.log)) + ":":
		s.log = append(s.log, s.entry(words[1], words[2:]))
	default:
		s.Fatalf("%q is neither a setting nor entry %d", words, len(s.log))
	}
}

func (s *script) entry(verb string, args []string) Entry {
	bytesIn := func(blocks string) int64 { return int64(s.number(blocks) * BlockSize) }
	switch verb {
	case "write", "fua":
		data := paint(args[1:])
		return Entry{Kind: Write, Offset: bytesIn(args[0]), Length: int64(len(data)), Data: data, FUA: verb == "fua"}
	case "discard":
		return Entry{Kind: Discard, Offset: bytesIn(args[0]), Length: bytesIn(args[1])}
	case "mark":
		return Entry{Kind: Mark, Label: args[0]}
	case "flush":
	default:
		s.Fatalf("unknown entry %q", verb)
	}
	return Entry{Kind: Flush}
}

func (s *script) number(word string) float64 {
	n, err := strconv.ParseFloat(word, 64)
	if err != nil {
		s.Fatal(err)
	}
	return n
}

func paint(words []string) []byte {
	return fill([]byte(strings.ReplaceAll(strings.Join(words, ""), ".", "\x00"))...)
}

func (s *script) draw(state State) string {
	data := make([]byte, state.Size())
	if _, err := state.ReadAt(data, 0); err != nil {
		s.Fatal(err)
	}
	var blocks []string
	for off := 0; off < len(data); off += BlockSize {
		halves := []byte{data[off], data[off+half]}
		if !bytes.Equal(data[off:][:BlockSize], fill(halves...)) {
			halves = []byte("??")
		}
		blocks = append(blocks, strings.ReplaceAll(string(halves), "\x00", "."))
	}
	return strings.Join(blocks, " ")
}
