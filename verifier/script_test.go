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
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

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

// A scriptedCrash is one line of a case, on one file system.
type scriptedCrash struct {
	*trial
	where   string // for messages
	profile *specs.Profile
	tree    *tree.Tree
	at      verifier.Moment
	strict  bool
	want    string
}

func (c scriptedCrash) judge(oracle *verifier.Oracle) []verifier.Finding {
	if c.strict {
		return oracle.JudgeStrictly(c.tree)
	}
	return oracle.Judge(c.tree, c.at)
}

// TestScripts runs the cases whose notation testdata/oracle/README.md gives.
func TestScripts(t *testing.T) {
	for _, c := range readScripts(t) {
		if got := verdictOf(c.judge(c.oracle(c.profile))); got != c.want {
			t.Errorf("%s\n  got %s", c.where, got)
		}
	}
}

func TestEachRelaxationIsNeededByAScript(t *testing.T) {
	crashes := readScripts(t)
	for _, r := range verifier.Relaxations() {
		if slices.Contains(r[:], "") {
			t.Errorf("%q lacks a name, a reason or a source", r)
		}
		needs := func(c scriptedCrash) bool {
			stricter := verifier.NewOracleWithout(r[0], c.history, c.touched(), c.profile.Promises)
			return c.want == "ok" && len(c.judge(stricter)) > 0
		}
		if !slices.ContainsFunc(crashes, needs) {
			t.Errorf("no script has a tree that only %q allows", r[0])
		}
	}
}

func readScripts(t *testing.T) (crashes []scriptedCrash) {
	files, err := filepath.Glob(filepath.Join(*scriptDir, "*.txt"))
	noError(t, err)
	if len(files) == 0 {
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
				crashes = append(crashes, readCase(t, profiles, file, line, lines[1:])...)
			}
			line += len(lines)
		}
	}
	return crashes
}

func readCase(t *testing.T, profiles map[string]*specs.Profile, file string, firstLine int,
	lines []string) (crashes []scriptedCrash) {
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
			c := scriptedCrash{trial: r, tree: r.parseTree(t, crash[3], n), at: verifier.Moment{Done: n, Started: n}}
			c.strict, c.want = crash[1] == "strictly after", crash[4]
			if crash[1] == "during" {
				c.at.Done--
			}
			for system := range strings.FieldsSeq(systems) {
				if profiles[system] == nil {
					profiles[system] = profileFor(t, system)
				}
				c.profile, c.where = profiles[system], fmt.Sprintf("%s: on %s, %s", where, system, line)
				crashes = append(crashes, c)
			}
		default:
			t.Fatalf("%s: cannot read %q", where, line)
		}
	}
	if r == nil {
		t.Fatalf("%s:%d: the case has no crash", file, firstLine-1)
	}
	return crashes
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
	case key == "device":
		var major, minor uint32
		_, err := fmt.Sscanf(value, "%d:%d", &major, &minor)
		noError(t, err)
		n.Rdev = unix.Mkdev(major, minor)
	case key == "type":
		n.Mode = n.Mode&^syscall.S_IFMT | map[string]uint32{"block": syscall.S_IFBLK, "fifo": syscall.S_IFIFO}[value]
	case key == "mtime" && strings.HasPrefix(value, "@"):
		n.stamp = r.states[parseNumber(t, value[1:])][id].stamp
	case key == "mtime":
		n.stamp.Modified = tree.Time{Seconds: parseNumber(t, strings.Replace(value, "recovery", "1g", 1))}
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
