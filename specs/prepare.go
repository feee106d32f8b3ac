package specs

import (
	"fmt"
	"slices"
	"strings"

	"github.com/powercut/powercut/specs/syzlang"
	"github.com/powercut/powercut/workload"
)

// SomeChanges is the line of a preparation that stands for a few random operations.
const SomeChanges = "*"

// Preparation returns the lines of a workload that make the command succeed with these arguments.
func (a Action) Preparation(args []workload.Word) []string {
	var pairs []string
	for i, arg := range args {
		pairs = append(pairs, "{"+a.args[i]+"}", string(arg))
	}
	lines := slices.Clone(a.prepare)
	for i, line := range lines {
		lines[i] = strings.NewReplacer(pairs...).Replace(line)
	}
	return lines
}

// Example returns arguments for the command: the first of the values of each.
func (a Action) Example() (args []workload.Word) {
	for _, values := range a.Values {
		args = append(args, workload.Word(values[0]))
	}
	return args
}

// validatePreparation checks that each line is one that a workload could start with.
func (d *document) validatePreparation(name string, lines []string, ioctls *syzlang.Description) error {
	spec := &Spec{doc: d, ioctls: ioctls, set: &Set{}}
	for _, line := range lines {
		if line == SomeChanges {
			continue
		}
		if _, err := workload.Parse("prepare", []byte(line), spec.Ioctls()); err != nil {
			return fmt.Errorf("%s: %.100q cannot prepare it: %w", name, line, err)
		}
	}
	return nil
}
