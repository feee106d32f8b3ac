package app

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/powercut/powercut/internal/guest/trace"
	"github.com/powercut/powercut/specs"
)

// The ways to save, append, move and delete are those of bench/programs, as calls.
// F is a file with the text OLD, B is its old backup, and G is a name that is free.
func safeWays() []string {
	const save = "creat G; write G NEW; close G; fsync G; rename G F"
	return []string{
		save,
		save + "; fsync .",
		save + "; creat G; write G NEWER; fsync G; close G; rename G F",
		"creat G; write G NEW; close G; sync; rename G F; sync",
		"read F; creat G; write G OLD; close G; append G; write G NEW; close G; fsync G; rename G F",
		"unlink B; link F B; fsync .; " + save,
		"read F; creat B; write B OLD; close B; fork; " + save,
		"append F; write F NEW; close F",
		"append F; write F NEW; close F; fsync F; append F; write F OLD; close F; fsync F",
		"creat F; close F; fsync F; append F; write F NEW; close F",
		"rename F G",
		"append F; write F NEW; rename F G; close G",
		"rename B G; rename F B; append F; write F NEW; close F",
		"read F; creat G; write G OLD; close G; fsync G; fsync .; unlink F",
		"read F; creat G; write G NEW; close G; fsync G; fsync .; unlink F; fsync .",
		"read F; creat G; write G OLD; close G",
		"creat G; write G NEW; close G",
		"unlink F",
		"read F; unlink F; append B; write B OLDNEW; close B",
		"creat G; write G NEW; close G; unlink F",
		"unlink F; fsync .; creat F; write F NEW; close F",
		"read F; creat G; write G OLD; close G; unlink G",
	}
}

func unsafeWays() []string {
	return []string{
		"creat F; write F NEW; close F",
		"creat F; write F NEW; close F; fsync F; fsync .",
		"creat G; write G NEW; close G; fsync G; read G; creat F; write F NEW; close F; unlink G",
		"creat G; write G NEW; close G; rename G F",
		"creat G; write G NEW; close G; rename G F; fsync .; fsync F",
		"unlink B; link F B; creat G; write G NEW; close G; rename G F",
		"unlink F; creat F; write F NEW; close F; fsync F; fsync .",
		"creat G; write G NEW; close G; fsync G; unlink F; rename G F",
		"rename F G; creat F; write F NEW; close F; fsync F; unlink G",
		"read F; creat F; write F OLDNEW; close F",
		"read F; creat G; write G OLD; close G; unlink F",
		"read F; creat G; write G OLD; close G; unlink F; fsync .",
		"read F; creat G; write G OLD; close G; unlink F; fsync G",
		"read F; creat G; write G OLD; close G; creat F; close F; fsync F",
		"read F; creat G; write G NEW; close G; unlink F",
		"creat G; read F; write G NEW; close G; unlink F",
		"read F; append B; write B OLD; close B; unlink F",
		"read F; unlink F; creat G; write G OLD; close G",
	}
}

// generate builds a program of up to three steps on files of their own. With unsafe, one of them is so.
func generate(random *rand.Rand, unsafe bool) (initial, program string) {
	steps := 1 + random.IntN(3)
	bad := random.IntN(steps)
	var calls []string
	for i := range steps {
		ways := safeWays()
		if unsafe && i == bad {
			ways = unsafeWays()
		}
		text := func(word string) string { return strings.Repeat(fmt.Sprint(word, i), 1+random.IntN(3)) }
		values := strings.NewReplacer("F", fmt.Sprint("f", i), "G", fmt.Sprint("g", i), "B", fmt.Sprint("b", i),
			"OLD", text("old"), "NEWER", text("newer"), "NEW", text("new"))
		initial += values.Replace(" F=OLD B=") + text("backup")
		calls = append(calls, values.Replace(ways[random.IntN(len(ways))]))
	}
	return initial, strings.Join(calls, "; fork; ")
}

// crash returns a disk that a power failure after a number of calls can leave.
func (m *machine) crash(random *rand.Rand, done int) trace.Disk {
	durable := m.durableFolder[done]
	names := m.folders[durable+random.IntN(done-durable+1)]
	disk, chosen := trace.Disk{}, map[*memoryFile]string{}
	for _, name := range slices.Sorted(maps.Keys(names)) {
		f := names[name]
		if _, linked := chosen[f]; !linked {
			chosen[f] = f.possible[done][random.IntN(len(f.possible[done]))]
		}
		disk[name] = foundOf(chosen[f], m.Lengths())
	}
	return disk
}

// alarm describes the first finding, of more than an advisory, in some crashes after each call.
func (m *machine) alarm(random *rand.Rand, crashes int) string {
	for done := range m.folders {
		for range crashes {
			for _, f := range m.Judge(m.crash(random, done)) {
				if f.PromisedAt <= done && f.Level != specs.Advisory {
					return fmt.Sprintf("after call %d: %+v", done, f)
				}
			}
		}
	}
	return ""
}

// randomProgram makes calls that succeed, on a few names, with no aim.
func randomProgram(random *rand.Rand) string {
	names := []string{"a", "b", "c", "#d"}
	exists := map[string]bool{"a": true, "#d": true}
	calls := []string{"print"}
	for range 25 {
		name, other := names[random.IntN(len(names))], names[random.IntN(len(names))]
		verbs := []string{"creat", "append"}
		if exists[name] {
			verbs = append(verbs, "read", "write", "write", "close", "close", "fsync", "rename", "unlink", "link")
		}
		verb := verbs[random.IntN(len(verbs))]
		switch {
		case verb == "write":
			other = fmt.Sprint(random.IntN(3))
		case verb == "rename" && other != name, verb == "link" && !exists[other]:
			exists[other] = true
		case verb == "rename" || verb == "link":
			verb, name = "fsync", "."
		}
		exists[name] = verb != "unlink" && verb != "rename"
		calls = append(calls, verb+" "+name+" "+other)
	}
	return strings.Join(calls, "; ")
}

// Whatever a program does, the files that it ends with lack nothing, and each finding has calls to show.
func TestAimlessPrograms(t *testing.T) {
	for seed := range uint64(400) {
		random := rand.New(rand.NewPCG(seed, 0))
		program := randomProgram(random)
		m := runMachine(t, "a=1 #d=2", program)
		final := trace.Disk{}
		for name, f := range m.names {
			final[name] = foundOf(f.text, m.Lengths())
		}
		if findings := m.Judge(final); len(findings) > 0 {
			t.Errorf("seed %d, %q: its last state has %+v", seed, program, findings[0])
		}
		for done := range m.folders {
			disk := m.crash(random, done)
			for _, f := range m.Judge(disk) {
				if f.PromisedAt <= done && len(m.Diagnose(disk, done, f.Title()).Calls) == 0 {
					t.Errorf("seed %d, %q: no call explains %+v", seed, program, f)
				}
				if f.PromisedAt <= done && f.Title() == lostDurable {
					t.Errorf("seed %d, %q: the machine is blamed after call %d for %+v", seed, program, done, f)
				}
			}
		}
	}
}

func TestGeneratedProgramsRaiseAnAlarmOnlyIfUnsafe(t *testing.T) {
	const safe, unsafe = 200, 100
	for seed := range uint64(safe + unsafe) {
		random := rand.New(rand.NewPCG(seed, 0))
		initial, program := generate(random, seed >= safe)
		crashes := 10
		if seed >= safe {
			crashes = 100 // the loss may be in one state of dozens
		}
		if alarm := runMachine(t, initial, program).alarm(random, crashes); (alarm != "") != (seed >= safe) {
			t.Errorf("seed %d, %q on %q: the alarm is %q", seed, program, initial, alarm)
		}
	}
}
