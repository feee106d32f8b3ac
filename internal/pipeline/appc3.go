package pipeline

import (
	"context"
	"fmt"
	"slices"

	"github.com/powercut/powercut/internal/agent"
	"github.com/powercut/powercut/internal/app"
	"github.com/powercut/powercut/verifier"
)

// runC3 is run by the method of C3: the amplified run has a sync after each open and truncation, and is
// explored only if the plain one has no finding.
func (t *programTest) runC3(ctx context.Context) (*Result, error) {
	// Counting bytes can make a file system write sooner. So the expected trees come from the run that is disturbed anyway.
	amplified := &tracing{mode: mode{amplify: true, count: t.program.Check == ""}}
	if result, err := t.trace(ctx, amplified); result != nil {
		return result, err
	}
	plain := amplified
	if amplified.exposures > 0 {
		plain = &tracing{}
		if result, err := t.trace(ctx, plain); result != nil {
			return result, err
		}
		if plain.c3 = amplified.c3; plain.last != amplified.last {
			t.notes = append(t.notes, "the program writes other bytes each time, so its files were read during each run")
			plain = &tracing{mode: mode{count: true}}
			if result, err := t.trace(ctx, plain); result != nil {
				return result, err
			}
		}
	}
	if err := t.checkBefore(ctx); err != nil {
		return t.newResult(), err
	}
	if when, blind := plain.c3.Blind(); blind {
		t.notes = append(t.notes, fmt.Sprintf("no loss can show: zeros aside, the files have under %d bytes %s, "+
			"and every state has those; use --setup or --check", app.Threshold, when))
	}
	result, err := t.explore(ctx, plain)
	// Borrowed trees prove no loss in a run that went another way.
	lost := slices.ContainsFunc(result.Findings, func(f Finding) bool { return f.Missing > 0 })
	if err == nil && lost && !plain.count && !slices.Equal(plain.own, amplified.own) {
		t.notes = append(t.notes, "the program makes other calls each time, so the plain run was repeated, and its files were read meanwhile")
		plain = &tracing{mode: mode{count: true}}
		if result, err := t.trace(ctx, plain); result != nil {
			return result, err
		}
		result, err = t.explore(ctx, plain)
	}
	if err != nil || result.stopped() || t.seek == "" && result.Failed() || plain == amplified {
		return result, err
	}
	second, err := t.explore(ctx, amplified)
	return result.with(second), err
}

// afterCallC3 takes the tree after a metadata operation, and syncs after an open or a truncation.
func (t *tracer) afterCallC3(ctx context.Context, event agent.Event) error {
	if t.count && (event.Creates || event.Effect == app.Names || event.Effect == app.Closes || event.Effect.Syncs()) {
		now, err := t.g.tally(ctx)
		if err != nil {
			return err
		}
		t.c3.Pass(now, "after "+event.Text)
	}
	if event.Effect != app.Opens && event.Effect != app.Updates && event.Effect != app.Truncates {
		return nil
	}
	if t.exposures++; !t.amplify {
		return nil
	}
	return t.inject(ctx, "[injected sync]", agent.Request{Action: agent.Settle})
}

// judgeBytes is the inspection by C3's oracle.
func (t *tracing) judgeBytes(ctx context.Context, g *guest, _ []byte) ([]verifier.Finding, error) {
	files, err := g.tally(ctx)
	if err != nil {
		return nil, err
	}
	return t.c3.Judge(files), nil
}

func (g *guest) tally(ctx context.Context) (app.Tree, error) {
	reply, err := g.call(ctx, agent.Request{Action: agent.Tally})
	return reply.Files, must(reply.Fault, err)
}
