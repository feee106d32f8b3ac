package verifier_test

import (
	"bytes"
	"cmp"
	"flag"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/verifier"
	"github.com/powercut/powercut/workload"
)

var scriptDir = flag.String("scripts", "testdata/oracle", "the `folder` of scripted cases")

// everyJournal is what a case runs on until it says otherwise.
const everyJournal = "ext4 xfs btrfs f2fs:fsync_mode=strict"

var (
	operationLine = regexp.MustCompile(`^(\d+) (.+)$`)
	crashLine     = regexp.MustCompile(`^(after|during|strictly after) (\d+): *(.*?) +-> (.+)$`)
)

// TestScripts runs the cases whose notation testdata/oracle/README.md gives.
func TestScripts(t *testing.T) {
	files, err := filepath.Glob(filepath.Join(*scriptDir, "*.txt"))
	if noError(t, err); len(files) == 0 {
		t.Fatalf("no scripts in %s", *scriptDir)
	}
	profiles := map[string]*specs.Profile{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		noError(t, err)
		line := 1
		for i, part := range strings.Split("\n"+string(text), "\n== ") {
			lines := strings.Split(part, "\n")
			if i > 0 {
				t.Run(filepath.Base(file)+"/"+lines[0], func(t *testing.T) { runCase(t, profiles, file, line, lines[1:]) })
			}
			line += len(lines)
		}
	}
}

func runCase(t *testing.T, profiles map[string]*specs.Profile, file string, firstLine int, lines []string) {
	var operations []string
	var r *trial
	systems := everyJournal
	for i, line := range lines {
		where := fmt.Sprintf("%s:%d", file, firstLine+i)
		operation, crash := operationLine.FindStringSubmatch(line), crashLine.FindStringSubmatch(line)
		switch {
		case line == "" || line[0] == '#':
		case strings.HasPrefix(line, "on "):
			systems = line[len("on "):]
		case operation != nil && r == nil && operation[1] == strconv.Itoa(len(operations)+1):
			operations = append(operations, operation[2])
		case crash != nil:
			if r == nil {
				r = newTrial(t, operations)
			}
			n := int(parseNumber(t, crash[2]))
			at, recovered := verifier.Moment{Done: n, Started: n}, r.parseTree(t, crash[3], n)
			if crash[1] == "during" {
				at.Done--
			}
			for system := range strings.FieldsSeq(systems) {
				if profiles[system] == nil {
					profiles[system] = profileFor(t, system)
				}
				oracle := r.oracle(profiles[system])
				findings := oracle.Judge(recovered, at)
				if crash[1] == "strictly after" {
					findings = oracle.JudgeStrictly(recovered)
				}
				if got := verdictOf(findings); got != crash[4] {
					t.Errorf("%s: on %s, %s\n  got %s", where, system, line, got)
				}
			}
		default:
			t.Fatalf("%s: cannot read %q", where, line)
		}
	}
	if r == nil {
		t.Fatal("the case has no crash")
	}
}

func parseNumber(t *testing.T, word string) int64 {
	t.Helper()
	n, err := workload.Word(word).Number()
	noError(t, err)
	return int64(n)
}

// parseTree builds the tree that text describes, for a crash at time now.
func (r *trial) parseTree(t *testing.T, text string, now int) *tree.Tree {
	t.Helper()
	v := volume{}
	var place func(name, origin string, time int) tree.ID
	place = func(name, origin string, time int) tree.ID {
		for time > 0 && r.states[time].lookup(origin) == "" {
			time--
		}
		id := r.states[time].lookup(origin)
		if id == "" {
			t.Fatalf("%s: there has been no %s", text, origin)
		}
		if v[id] == nil {
			v[id] = r.states[time][id].clone()
			clear(v[id].entries)
		}
		if dir := path.Dir(name); name != "." {
			if v[rootID] == nil || v.lookup(dir) == "" {
				place(dir, dir, now)
			}
			v[v.lookup(dir)].entries[path.Base(name)] = id
		}
		return id
	}
	if text == "nothing" {
		text = "."
	}
	for entry := range strings.SplitSeq(text, ",") {
		words := strings.Fields(entry)
		names, time, _ := strings.Cut(words[0], "@")
		name, origin, _ := strings.Cut(names, "=")
		id := place(name, cmp.Or(origin, name), int(parseNumber(t, cmp.Or(time, strconv.Itoa(now)))))
		for _, change := range words[1:] {
			r.alter(t, v[id], id, change)
		}
	}
	return v.tree()
}

func (r *trial) alter(t *testing.T, n *node, id tree.ID, change string) {
	t.Helper()
	switch key, value, _ := strings.Cut(change, "="); {
	case key == "size":
		n.resize(parseNumber(t, value))
	case key == "mode":
		mode, err := strconv.ParseUint(value, 8, 12)
		noError(t, err)
		n.Mode = n.Mode&syscall.S_IFMT | uint32(mode)
	case key == "owner":
		_, err := fmt.Sscanf(value, "%d:%d", &n.UID, &n.GID)
		noError(t, err)
	case key == "flags":
		n.setFlags(value)
	case key == "target":
		n.Target = value
	case change == "reserved=":
		n.reserved = nil
	case strings.HasPrefix(key, "user."):
		n.setXattr(key, value)
	case strings.HasPrefix(key, "block"):
		index, data := parseNumber(t, key[len("block"):]), make([]byte, tree.BlockSize)
		if value == "junk" {
			data = junkBlock()
		} else if value != "zeros" {
			data = r.states[parseNumber(t, strings.TrimPrefix(value, "@"))][id].block(index)
		}
		n.setBlock(index, data)
	default:
		t.Fatalf("cannot read %q", change)
	}
}

func junkBlock() []byte { return bytes.Repeat([]byte("old disk"), tree.BlockSize/8) }
