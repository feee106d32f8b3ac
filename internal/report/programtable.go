package report

import (
	"fmt"
	"strings"
	"text/tabwriter"

	"github.com/powercut/powercut/internal/engine"
)

// ProgramRow is what came of one program on one file system.
type ProgramRow struct {
	FS string
	engine.Item
}

// ProgramTable sums up a program's verdicts, each with its gravest finding.
func ProgramTable(rows []ProgramRow) string {
	var b strings.Builder
	w := tabwriter.NewWriter(&b, 0, 0, 2, ' ', 0)
	fmt.Fprintln(w, "file system\tverdict\tgravest finding")
	for _, r := range rows {
		verdict, gravest := "no verdict", "-"
		if r.Err == nil {
			verdict = verdictOf(r.Result)
		}
		if r.Result != nil && len(r.Result.Findings) > 0 {
			gravest = fmt.Sprintf("%s: %s", r.Result.Findings[0].Level, r.Result.Findings[0].Title())
		}
		fmt.Fprintf(w, "%s\t%s\t%s\n", r.FS, verdict, gravest)
	}
	_ = w.Flush() // a Builder takes all that it is given
	return Printable(b.String())
}
