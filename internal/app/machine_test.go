package app

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/powercut/powercut/tree"
)

// A machine runs a program of one process on files in memory, and tells a History what an agent would.
type machine struct {
	*History
	names   map[string]*memoryFile
	seen    map[string]Sighting
	read    []FileID
	created FileID
}

type memoryFile struct {
	id           FileID
	text, before string // before is the text when it was last seen
	sources      []FileID
}

const folderText = "/"

func foundOf(text string, lengths []int64) Found {
	s := NewSummer(lengths)
	if text == folderText {
		return s.Finish(tree.Directory, 0)
	}
	s.Add(0, []byte(text))
	return s.Finish(tree.File, int64(len(text)))
}

// eachFile visits the root and the words of a tree such as "A=/ A/foo=text empty=".
func eachFile(text string, visit func(name, text string)) {
	for word := range strings.FieldsSeq(".=/ " + text) {
		name, text, _ := strings.Cut(word, "=")
		visit(name, text)
	}
}

// runProgram takes calls such as "creat f; write f text; close f".
func runProgram(t *testing.T, initial, program string) *History {
	m := &machine{names: map[string]*memoryFile{}, seen: map[string]Sighting{}}
	eachFile(initial, func(name, text string) { m.create(name).text = text })
	m.History = NewHistory(m.survey())
	for i, line := range strings.Split(program+"; exit", ";") {
		words := append(strings.Fields(line), "", "")
		step, c := Step(i+1), m.do(t, words[0], words[1], words[2])
		c.Text, c.Began = line, step
		if c.Effect != Writes {
			m.See(step, c.Effect == Truncates, m.survey())
		}
		m.Return(step, c)
	}
	m.End()
	return m.History
}

func (m *machine) create(name string) *memoryFile {
	m.created++
	m.names[name] = &memoryFile{id: m.created}
	return m.names[name]
}

func (m *machine) do(t *testing.T, verb, name, argument string) Call {
	f, c := m.names[name], Call{Paths: []string{name}}
	switch verb {
	case "creat":
		if c.Effect = Truncates; f == nil {
			f = m.create(name)
		}
		f.text = ""
	case "read":
		c.Effect, m.read = Opens, append(m.read, f.id)
	case "write":
		c.Effect, f.text, f.sources = Writes, f.text+argument, slices.Clone(m.read)
	case "overwrite":
		c.Effect, f.text = Writes, argument+f.text[len(argument):]
	case "rename":
		c.Effect, c.Paths, m.names[argument] = Names, []string{name, argument}, f
		delete(m.names, name)
	case "unlink":
		c.Effect = Names
		delete(m.names, name)
	default:
		effects := map[string]Effect{"close": Closes, "fsync": SyncsFile, "sync": SyncsAll, "print": Prints, "exit": Exits}
		if c.Effect = effects[verb]; c.Effect == NoEffect {
			t.Fatalf("unknown call %q", verb)
		}
	}
	return c
}

func (m *machine) survey() (seen []Sighting) {
	now := map[string]Sighting{}
	for _, name := range slices.Sorted(maps.Keys(m.names)) {
		f := m.names[name]
		now[name] = Sighting{name, f.id, foundOf(f.text, nil).Content, strings.HasPrefix(f.text, f.before), f.sources}
		if f.before = f.text; now[name].File != m.seen[name].File || now[name].Content != m.seen[name].Content {
			seen = append(seen, now[name])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.seen)) {
		if m.names[name] == nil {
			seen = append(seen, Sighting{Path: name})
		}
	}
	m.seen = now
	return seen
}

func diskOf(h *History, text string) Disk {
	disk := Disk{}
	eachFile(text, func(name, text string) { disk[name] = foundOf(text, h.Lengths()) })
	return disk
}
