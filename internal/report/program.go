package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/powercut/powercut/internal/base/shell"
	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/internal/engine/app"
	"github.com/powercut/powercut/internal/engine/explore"
)

// printedFile has what a program had printed before the cut, if there is a check.
const printedFile = "printed.txt"

// Program is a real program under test, as it was typed. A finding's operations are then its system calls.
type Program struct {
	Args  []Verbatim `json:"args"`
	Setup Verbatim   `json:"setup,omitempty"`
	Check Verbatim   `json:"check,omitempty"`
	Dir   Verbatim   `json:"dir"`
	// Oracle is left out in findings from when C3's was the only one.
	Oracle app.Oracle `json:"oracle,omitempty"`
	// Amplified says that the finding comes from the run in which powercut makes syncs of its own.
	Amplified bool `json:"amplified"`
}

// amplified says whether powercut has made syncs of its own in the recording of a program.
func amplified(r *engine.Result) bool { return r.Recording != nil && r.Recording.Trace.Amplified }

func newProgram(r *engine.Result) *Program {
	run := r.Program
	if run == nil {
		return nil
	}
	p := &Program{Setup: Verbatim(run.Setup), Check: Verbatim(run.Check), Dir: Verbatim(run.Dir), Oracle: run.Oracle,
		Amplified: amplified(r)}
	for _, arg := range run.Args {
		p.Args = append(p.Args, Verbatim(arg))
	}
	return p
}

// Typed returns the program as the engine takes it, with a time limit.
func (p *Program) Typed(limit time.Duration) app.Program {
	typed := app.Program{Setup: string(p.Setup), Check: string(p.Check), Dir: string(p.Dir),
		Oracle: cmp.Or(p.Oracle, app.ByC3), Limit: limit}
	for _, arg := range p.Args {
		typed.Args = append(typed.Args, string(arg))
	}
	return typed
}

// commandOf is the part of powercut's command line that names the program.
func commandOf(p app.Program) string {
	var text string
	if p.Oracle == app.ByC3 {
		text = "--oracle c3 "
	}
	if p.Setup != "" {
		text += "--setup " + shell.Quote(p.Setup) + " "
	}
	if p.Check != "" {
		text += "--check " + shell.Quote(p.Check) + " "
	}
	return text + "-- " + p.String()
}

// workloadText is workload.pcw. That of a program has only comments: its command, and all its calls.
func workloadText(r *engine.Result) string {
	if r.Program == nil {
		return r.Workload.String()
	}
	text := "powercut app --fs NAME " + commandOf(r.Program.Program) + "\n"
	for i, call := range r.Operations() {
		text += fmt.Sprintf("\n%d  %s", i+1, call)
	}
	return "# " + strings.ReplaceAll(text, "\n", "\n# ") + "\n"
}

// programVerdict words the verdict on a program that has no finding but advisories.
func programVerdict(r *engine.Result) string {
	verdict := "clean"
	if len(r.Program.Unjudged) > 0 {
		verdict = "not judged: give a check"
	}
	if len(r.Findings) > 0 {
		verdict += ", with " + Plural(len(r.Findings), "advisory")
	}
	return verdict
}

func unjudgedNotes(run *engine.ProgramRun) (notes []string) {
	for _, name := range shortened(run.Unjudged, "file") {
		notes = append(notes, "not judged: give a check for what is updated in place between syncs: "+quoted(name))
	}
	return notes
}

// shortened returns the first few lines, and how many more of noun there are.
func shortened(lines []string, noun string) []string {
	const most = 8
	if len(lines) <= most+1 {
		return lines
	}
	return append(lines[:most:most], "and "+Plural(len(lines)-most, "more "+noun))
}

// adviceRows says which files differ, what to change, and whether that was proved.
func adviceRows(f explore.Finding) (rows []row) {
	if f.Advice == nil {
		return nil
	}
	for _, line := range shortened(f.Advice.Files, "name") {
		rows = append(rows, row{"differs", line})
	}
	for _, line := range f.Advice.Changes {
		rows = append(rows, row{"change", line})
	}
	return append(rows, row{"proof", f.Advice.Proof})
}

// shownCalls returns the numbers of the calls that matter to a finding, or else of those around its cut.
func shownCalls(calls []string, f explore.Finding) (numbers []int) {
	const most = 24
	if f.Advice != nil {
		numbers = slices.Clone(f.Advice.Calls)
	}
	if len(numbers) == 0 {
		from, to := window(len(calls), f.Moment.Started, most/2)
		for i := from; i < to; i++ {
			numbers = append(numbers, i+1)
		}
		return numbers
	}
	// Of a series of calls of one kind on one file, the first and the last are enough.
	kind := func(number int) string {
		call, _, _ := strings.Cut(calls[number-1], ", ")
		return call
	}
	var kept []int
	for i, n := range numbers {
		if i == 0 || i == len(numbers)-1 || kind(n) != kind(numbers[i-1]) || kind(n) != kind(numbers[i+1]) {
			kept = append(kept, n)
		}
	}
	before, listed := slices.BinarySearch(kept, f.Moment.Started)
	if !listed && f.Moment.Started > 0 {
		kept = slices.Insert(kept, before, f.Moment.Started)
	}
	from, to := window(len(kept), before, most)
	return kept[from:to]
}

// programRows lists the calls, with the cut among them.
func programRows(r *engine.Result, f explore.Finding) (rows []row) {
	if r.Program == nil || f.State == nil {
		return nil
	}
	if amplified(r) {
		rows = append(rows, row{"run",
			"amplified: powercut makes the syncs in brackets, as any process may; the plain run does not show it"})
	}
	calls, cut := r.Operations(), row{"calls", "----- the power fails"}
	numbers := shownCalls(calls, f)
	before, _ := slices.BinarySearch(numbers, f.Moment.Started+1)
	for i, n := range numbers {
		if i == before {
			rows = append(rows, cut)
		}
		if i > 0 && n > numbers[i-1]+1 {
			rows = append(rows, row{"calls", "   …"})
		}
		rows = append(rows, row{"calls", fmt.Sprintf("%4d  %.140s", n, calls[n-1])})
	}
	if before == len(numbers) {
		rows = append(rows, cut)
	}
	if more := len(calls) - len(numbers); more > 0 {
		rows = append(rows, row{"calls", fmt.Sprintf("      and %d others, in %s", more, WorkloadFile)})
	}
	if printed := r.Recording.PrintedAt(f.State.Position()); r.Program.Check != "" {
		const shown = 60
		text := fmt.Sprintf("%q", printed[max(len(printed)-shown, 0):])
		if len(printed) > shown {
			text = "… " + text
		}
		rows = append(rows, row{"printed", text})
	}
	return rows
}

// programFiles stands in for the reproducers, which only a workload has.
func programFiles(r *engine.Result, f explore.Finding) (files []textFile, notes []row) {
	notes = []row{{"calls", "all system calls are in " + WorkloadFile + "; those in brackets are powercut's own"}}
	if r.Program.Check == "" || f.State == nil {
		return nil, notes
	}
	return []textFile{{printedFile, r.Recording.PrintedAt(f.State.Position()), 0o666}},
		append(notes, row{printedFile, "what the program had printed, and the check was given"})
}
