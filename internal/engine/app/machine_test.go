package app

import (
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/powercut/powercut/internal/guest/trace"
	"github.com/powercut/powercut/tree"
)

// A machine runs a program of one process on files in memory, and tells a History what an agent would.
type machine struct {
	*History
	names   map[string]*memoryFile
	seen    map[string]trace.Sighting
	read    []trace.FileID
	created trace.FileID
	// folders has the names after each call. Those of durableFolder, or later ones, are on the disk.
	folders       []map[string]*memoryFile
	durableFolder []int
}

type memoryFile struct {
	id           trace.FileID
	text, before string // before is the text when it was last seen
	sources      []trace.FileID
	// possible has, for each call, the texts that a power failure after it can leave.
	possible map[int][]string
}

// The text of a folder, and the start of that of a symbolic link.
const (
	folderText = "/"
	linkText   = "@"
)

func foundOf(text string, lengths []int64) trace.Found {
	s := trace.NewSummer(lengths)
	if text == folderText {
		return s.Finish(tree.Directory, 0)
	}
	s.Add(0, []byte(text))
	if strings.HasPrefix(text, linkText) {
		return s.Finish(tree.Symlink, int64(len(text)))
	}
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
	return runMachine(t, initial, program).History
}

func runMachine(t *testing.T, initial, program string) *machine {
	m := &machine{names: map[string]*memoryFile{}, seen: map[string]trace.Sighting{}}
	eachFile(initial, func(name, text string) { m.create(name).text = text })
	m.History = NewHistory(m.survey())
	m.persist(trace.Call{Effect: trace.SyncsAll})
	for i, line := range strings.Split(program+"; exit", ";") {
		words := append(strings.Fields(line), "", "")
		step := trace.Step(2*i + 2)
		if slices.Contains([]string{"creat", "rename", "unlink", "link"}, words[0]) { // the agent looks before, too
			m.See(step-1, false, m.survey())
		}
		c := m.do(t, words[0], words[1], words[2])
		c.Text, c.Began = line, step
		if c.Effect != trace.Writes {
			m.See(step, c.Effect == trace.Truncates, m.survey())
		}
		m.Return(step, c)
		m.persist(c)
	}
	m.End()
	return m
}

// persist notes what a power failure can leave after a call. Names reach the disk in order, at the latest by an
// fsync of the root. A file has any text that it has had since its last fsync, or half of a rewritten one.
func (m *machine) persist(c trace.Call) {
	now := len(m.folders)
	syncs := func(f *memoryFile) bool {
		return c.Effect == trace.SyncsAll || c.Effect == trace.SyncsFile && m.names[c.Paths[0]] == f
	}
	m.folders = append(m.folders, maps.Clone(m.names))
	if m.durableFolder = append(m.durableFolder, now); !syncs(m.names["."]) {
		m.durableFolder[now] = m.durableFolder[now-1]
	}
	for _, names := range m.folders {
		for _, f := range names {
			texts := slices.Clone(f.possible[now-1])
			if syncs(f) {
				texts = nil
			} else if len(texts) > 0 && !strings.HasPrefix(f.text, texts[len(texts)-1]) {
				texts = append(texts, f.text[:len(f.text)/2])
			}
			f.possible[now] = slices.Compact(append(texts, f.text))
		}
	}
}

func (m *machine) create(name string) *memoryFile {
	m.created++
	m.names[name] = &memoryFile{id: m.created, possible: map[int][]string{}}
	return m.names[name]
}

func (m *machine) do(t *testing.T, verb, name, argument string) trace.Call {
	f, c := m.names[name], trace.Call{Paths: []string{name}}
	switch verb {
	case "creat":
		if c.Effect = trace.Truncates; f == nil {
			f = m.create(name)
		}
		f.text = ""
	case "append":
		if c.Effect = trace.Appends; f == nil {
			m.create(name)
		}
	case "fork": // the calls from here on are those of a process that has read nothing
		m.read = nil
	case "mkdir":
		c.Effect, m.create(name).text = trace.Names, folderText
	case "symlink":
		c.Effect, m.create(name).text = trace.Names, linkText+argument
	case "link":
		c.Effect, c.Paths, m.names[argument] = trace.Names, []string{name, argument}, f
	case "read":
		c.Effect, m.read = trace.Opens, append(m.read, f.id)
	case "write":
		c.Effect, f.text, f.sources = trace.Writes, f.text+argument, slices.Clone(m.read)
	case "overwrite":
		c.Effect, f.text = trace.Writes, argument+f.text[len(argument):]
	case "rename":
		c.Effect, c.Paths = trace.Names, []string{name, argument}
		for old, moved := range maps.Clone(m.names) {
			if strings.HasPrefix(old+"/", name+"/") {
				m.names[argument+old[len(name):]] = moved
				delete(m.names, old)
			}
		}
	case "unlink":
		c.Effect = trace.Names
		delete(m.names, name)
	default:
		effects := map[string]trace.Effect{"close": trace.Closes, "fsync": trace.SyncsFile, "sync": trace.SyncsAll,
			"print": trace.Prints, "exit": trace.Exits}
		if c.Effect = effects[verb]; c.Effect == trace.NoEffect {
			t.Fatalf("unknown call %q", verb)
		}
	}
	return c
}

func (m *machine) survey() (seen []trace.Sighting) {
	now := map[string]trace.Sighting{}
	for _, name := range slices.Sorted(maps.Keys(m.names)) {
		f := m.names[name]
		s := trace.Sighting{Path: name, File: f.id, Content: foundOf(f.text, nil).Content,
			Extends: strings.HasPrefix(f.text, f.before), Sources: f.sources}
		if s.Type == tree.Symlink {
			s.Target = f.text[len(linkText):]
		}
		now[name], f.before = s, f.text
		if s.File != m.seen[name].File || s.Content != m.seen[name].Content {
			seen = append(seen, now[name])
		}
	}
	for _, name := range slices.Sorted(maps.Keys(m.seen)) {
		if m.names[name] == nil {
			seen = append(seen, trace.Sighting{Path: name})
		}
	}
	m.seen = now
	return seen
}

func diskOf(h *History, text string) trace.Disk {
	disk := trace.Disk{}
	eachFile(text, func(name, text string) { disk[name] = foundOf(text, h.Lengths()) })
	return disk
}
