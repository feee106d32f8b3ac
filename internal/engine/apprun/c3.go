package apprun

import (
	"context"
	"fmt"
	"slices"

	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/internal/engine/app/c3"
	"github.com/powercut/powercut/internal/engine/driver"
	"github.com/powercut/powercut/internal/engine/explore"
	"github.com/powercut/powercut/internal/guest/protocol"
	"github.com/powercut/powercut/internal/guest/trace"
	"github.com/powercut/powercut/verifier"
)

// runC3 is run by the method of C3: the amplified run has a sync after each open and truncation, and is
// explored only if the plain one has no finding.
func (j *job) runC3(ctx context.Context) (*engine.Result, error) {
	// Counting bytes can make a file system write sooner. So the expected trees come from the run that is disturbed
	// anyway.
	amplified := &tracing{mode: mode{amplify: true, count: j.program.Check == ""}}
	if result, err := j.trace(ctx, amplified); result != nil {
		return result, err
	}
	plain := amplified
	if amplified.exposures > 0 {
		plain = &tracing{}
		if result, err := j.trace(ctx, plain); result != nil {
			return result, err
		}
		if plain.c3 = amplified.c3; plain.last != amplified.last {
			j.notes = append(j.notes,
				"the program writes other bytes each time, so its files were read during each run")
			plain = &tracing{mode: mode{count: true}}
			if result, err := j.trace(ctx, plain); result != nil {
				return result, err
			}
		}
	}
	if err := j.checkBefore(ctx); err != nil {
		return j.newResult(), err
	}
	if when, blind := plain.c3.Blind(); blind {
		j.notes = append(j.notes, fmt.Sprintf("no loss can show: zeros aside, the files have under %d bytes %s, "+
			"and every state has those; use --setup or --check", c3.Threshold, when))
	}
	result, err := j.explore(ctx, plain, nil)
	// Borrowed trees prove no loss in a run that went another way.
	lost := slices.ContainsFunc(result.Findings, func(f explore.Finding) bool { return f.Missing > 0 })
	if err == nil && lost && !plain.count && !slices.Equal(plain.own, amplified.own) {
		j.notes = append(j.notes, "the program makes other calls each time, so the plain run was repeated, "+
			"and its files were read meanwhile")
		plain = &tracing{mode: mode{count: true}}
		if result, err := j.trace(ctx, plain); result != nil {
			return result, err
		}
		result, err = j.explore(ctx, plain, nil)
	}
	if err != nil || result.Stopped() || j.effort.Seek == "" && result.Failed() || plain == amplified {
		return result, err
	}
	second, err := j.explore(ctx, amplified, nil)
	join(result, second)
	return result, err
}

// afterCallC3 takes the tree after a metadata operation, and syncs after an open or a truncation.
func (t *tracer) afterCallC3(ctx context.Context, event protocol.Event) error {
	if t.count &&
		(event.Creates || event.Effect == trace.Names || event.Effect == trace.Closes || event.Effect.Syncs()) {
		now, err := countBytes(ctx, t.Guest)
		if err != nil {
			return err
		}
		t.c3.Pass(now, "after "+event.Text)
	}
	if event.Effect < trace.Opens || event.Effect > trace.Truncates {
		return nil
	}
	if t.exposures++; !t.amplify {
		return nil
	}
	return t.inject(ctx, "[injected sync]", protocol.Flush{})
}

// judgeBytes is the inspection by C3's oracle.
func (t *tracing) judgeBytes(ctx context.Context, g *driver.Guest) ([]verifier.Finding, error) {
	files, err := countBytes(ctx, g)
	if err != nil {
		return nil, err
	}
	return t.c3.Judge(files), nil
}

func countBytes(ctx context.Context, g *driver.Guest) (trace.Tree, error) {
	reply, err := g.Require(ctx, protocol.CountBytes{})
	return reply.Counts, err
}
