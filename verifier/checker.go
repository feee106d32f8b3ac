package verifier

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/tree"
)

// CannotRun is the exit code of a program whose libraries do not load.
const CannotRun = 127

// prompt matches a question that a checker has answered for itself.
var prompt = regexp.MustCompile(`\s{2,}[\w ]+\? (no|yes)\s*$`)

// readChecker turns a checker's answer into a finding, if it tells of damage. exit is minus the signal that ended it, if one did.
func readChecker(command specs.Command, exit int, output string) (f Finding, damaged bool, err error) {
	program := command.Args[0]
	// A checker that crashes has met something that it did not expect. One that is killed, or cannot run on this CPU, has not.
	if slices.Contains(command.ToolFailure, exit) || exit == CannotRun || exit == -int(syscall.SIGKILL) || exit == -int(syscall.SIGILL) {
		return f, false, fmt.Errorf("%s could not do its job in the guest (exit %d): %s", program, exit, strings.TrimSpace(output))
	}
	lines := strings.Split(strings.TrimSpace(output), "\n")
	if exit > 0 && slices.ContainsFunc(lines, func(line string) bool { return matchesAny(command.Void, line) }) {
		return f, false, nil
	}
	first := slices.IndexFunc(lines, func(line string) bool { return matchesAny(command.Damage, line) })
	if first < 0 {
		if slices.Contains(command.Clean, exit) {
			return f, false, nil
		}
		harmless := slices.Concat(command.Noise, command.Excused)
		first = slices.IndexFunc(lines, func(line string) bool { return line != "" && !matchesAny(harmless, line) })
		if first < 0 && exit > 0 && slices.ContainsFunc(lines, func(line string) bool { return matchesAny(command.Excused, line) }) {
			return f, false, nil
		}
	}
	f = bug(Symptom{Code: CheckerExits, Subject: program, Detail: strconv.Itoa(exit)})
	if first >= 0 {
		f.Code, f.Detail = CheckerComplains, stable(prompt.ReplaceAllString(lines[first], ""))
		f.Found = strings.TrimSpace(lines[first])
	}
	f.Words = excerpt(lines[max(first, 0):])
	return f, true, nil
}

// locate gives a checker's finding the path of the inode that it names, if just one has that number.
func (f Finding) locate(t *tree.Tree, profile *specs.Profile) Finding {
	if f.Kind() != Checker || profile.Check.Inode == nil {
		return f
	}
	match := profile.Check.Inode.FindStringSubmatch(f.Found)
	if len(match) < 2 {
		return f
	}
	var located tree.ID
	for name, id := range t.Names() {
		if strconv.FormatUint(t.Inodes[id].Number, 10) != match[1] || id == located {
			continue
		}
		if located != "" {
			f.Path = ""
			break
		}
		located, f.Path = id, name
	}
	return f
}
