package report

import (
	"regexp"
	"strings"
	"unicode/utf8"

	"github.com/powercut/powercut/internal/pipeline"
	"github.com/powercut/powercut/specs"
)

// newKept gathers what finding.json says.
func (o *Output) newKept(r *pipeline.Result, f pipeline.Finding) *Kept {
	k := &Kept{Version: formatVersion, Finding: newFinding(f, ""), Setting: o.Setting, Flags: o.Recipe, Budget: r.Budget, Name: r.Workload.Name,
		Mount: mountCommand(o.Profile.Type, o.Profile.MountOptions), Words: f.Words, Source: f.Source, Workload: r.Workload.String()}
	if !utf8.ValidString(f.Path) {
		k.ExactPath = []byte(f.Path)
	}
	if o.Recipe.Image == "" {
		k.Mkfs = shellCommand(o.Profile.Mkfs.Args...)
	}
	if o.Profile.RecoverOptions != o.Profile.MountOptions {
		k.Recover = mountCommand(o.Profile.Type, o.Profile.RecoverOptions)
	}
	if f.PromisedAt > 0 {
		k.PromisedBy = new(operation(r, f, f.PromisedAt-1))
	}
	if f.Expected != "" {
		k.Differences = []Difference{{Path: Verbatim(f.Path), Expected: f.Expected, Found: f.Found, Own: true}}
	}
	k.Operations, k.OperationsLeftOut = operations(r, f)
	if f.State != nil {
		k.Crash = newCrash(r.Recording, f)
	}
	return k
}

func mountCommand(fsType, options string) string {
	if options == "" {
		return shellCommand("mount", "-t", fsType, specs.Device, "/mnt")
	}
	return shellCommand("mount", "-t", fsType, "-o", options, specs.Device, "/mnt")
}

var plainWord = regexp.MustCompile(`^[\w@%+=:,./^-]+$`)

// shellCommand quotes words for a shell in which $DEV is the disk.
func shellCommand(words ...string) string {
	var quoted []string
	for _, word := range words {
		parts := strings.Split(word, specs.Device)
		for i, part := range parts {
			if word == "" || part != "" && !plainWord.MatchString(part) {
				parts[i] = "'" + strings.ReplaceAll(part, "'", `'\''`) + "'"
			}
		}
		quoted = append(quoted, strings.Join(parts, `"$DEV"`))
	}
	return strings.Join(quoted, " ")
}
