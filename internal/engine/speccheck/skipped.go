package speccheck

import (
	"fmt"
	"strings"

	"github.com/powercut/powercut/specs/syzlang"
)

// SkippedSteps gives a note for each file and reason, with the name and line of all that was skipped for it.
func SkippedSteps(skipped []syzlang.Skipped) (steps []Step) {
	type cause struct{ file, reason string }
	var causes []cause
	names := map[cause][]string{}
	for _, s := range skipped {
		c := cause{s.File, s.Reason}
		if names[c] == nil {
			causes = append(causes, c)
		}
		if s.Line > 0 {
			s.Name += fmt.Sprintf(" (line %d)", s.Line)
		}
		names[c] = append(names[c], s.Name)
	}
	for _, c := range causes {
		detail := fmt.Sprintf("%s: skipped %s\n%s", c.file, strings.Join(names[c], ", "), c.reason)
		steps = append(steps, Step{Name: "validate", Status: Note, Detail: detail})
	}
	return steps
}
