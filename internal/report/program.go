package report

import (
	"fmt"
	"strings"

	"github.com/powercut/powercut/internal/app"
	"github.com/powercut/powercut/internal/pipeline"
)

// printedFile has what a program had printed before the cut, if there is a check.
const printedFile = "printed.txt"

// Program is a real program under test, as it was typed. A finding's operations are then its system calls.
type Program struct {
	Args  []Verbatim `json:"args"`
	Setup Verbatim   `json:"setup,omitempty"`
	Check Verbatim   `json:"check,omitempty"`
	Dir   Verbatim   `json:"dir"`
	// Amplified says that the finding comes from the run with a sync after each open and truncation.
	Amplified bool `json:"amplified"`
}

func newProgram(run *pipeline.ProgramRun) *Program {
	if run == nil {
		return nil
	}
	p := &Program{Setup: Verbatim(run.Setup), Check: Verbatim(run.Check), Dir: Verbatim(run.Dir), Amplified: run.Amplified}
	for _, arg := range run.Args {
		p.Args = append(p.Args, Verbatim(arg))
	}
	return p
}

// Typed returns the program as the pipeline takes it.
func (p *Program) Typed() app.Program {
	typed := app.Program{Setup: string(p.Setup), Check: string(p.Check), Dir: string(p.Dir)}
	for _, arg := range p.Args {
		typed.Args = append(typed.Args, string(arg))
	}
	return typed
}

// commandOf is the part of powercut's command line that names the program.
func commandOf(p app.Program) string {
	var text string
	if p.Setup != "" {
		text += "--setup " + app.Quote(p.Setup) + " "
	}
	if p.Check != "" {
		text += "--check " + app.Quote(p.Check) + " "
	}
	return text + "-- " + p.String()
}

// workloadText is workload.pcw. That of a program has only comments: its command, and all its calls.
func workloadText(r *pipeline.Result) string {
	if r.Program == nil {
		return r.Workload.String()
	}
	text := "powercut app --fs NAME " + commandOf(r.Program.Program) + "\n"
	for i, call := range r.Operations() {
		text += fmt.Sprintf("\n%d  %s", i+1, call)
	}
	return "# " + strings.ReplaceAll(text, "\n", "\n# ") + "\n"
}

// programRows lists the calls around the cut.
func programRows(r *pipeline.Result, f pipeline.Finding) (rows []row) {
	if r.Program == nil || f.State == nil {
		return nil
	}
	const most = 12
	if r.Program.Amplified {
		rows = append(rows, row{"run", "amplified: a sync follows each open and truncation; the plain run does not show it"})
	}
	calls := r.Operations()
	from, to := window(len(calls), f.Moment.Started, most)
	if from > 0 {
		rows = append(rows, row{"calls", fmt.Sprintf("      %d earlier", from)})
	}
	const cutHere = "----- the power fails"
	if f.Moment.Started == 0 {
		rows = append(rows, row{"calls", cutHere})
	}
	for i := from; i < to; i++ {
		rows = append(rows, row{"calls", fmt.Sprintf("%4d  %.100s", i+1, calls[i])})
		if i+1 == f.Moment.Started {
			rows = append(rows, row{"calls", cutHere})
		}
	}
	if to < len(calls) {
		rows = append(rows, row{"calls", fmt.Sprintf("      %d later", len(calls)-to)})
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
func programFiles(r *pipeline.Result, f pipeline.Finding) (files []textFile, notes []row) {
	notes = []row{{"calls", "all system calls are in " + WorkloadFile + "; those in brackets are powercut's own"}}
	if r.Program.Check == "" || f.State == nil {
		return nil, notes
	}
	return []textFile{{printedFile, r.Recording.PrintedAt(f.State.Position()), 0o666}},
		append(notes, row{printedFile, "what the program had printed, and the check was given"})
}
