package pipeline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/powercut/powercut/internal/agent"
	"github.com/powercut/powercut/internal/app"
	"github.com/powercut/powercut/qemuhook"
)

// The most that one run of a program may do.
const (
	maxCalls   = 10_000
	maxPrinted = 1 << 20 // for a check
)

const injectedSync = "[injected sync]"

// A tracing is one recorded run of a program.
type tracing struct {
	amplify bool // sync after each open and truncation
	observe bool // take the expected trees

	recording *Recording
	oracle    app.Oracle
	last      app.Counts // of the tree at the end, unless there is a check
	injected  int
	changed   bool // some call can have changed the disk
}

// ownCalls returns the calls without the injected ones.
func (t *tracing) ownCalls() []string {
	return slices.DeleteFunc(slices.Clone(t.recording.calls), func(call string) bool { return call == injectedSync })
}

// A tracer is a tracing under way.
type tracer struct {
	*tracing
	test   *programTest
	g      *guest
	hook   *qemuhook.Recorder
	open   bool // the log's last mark is a start
	ending ending
}

func (t *programTest) script(run *tracing) script {
	return func(ctx context.Context, g *guest, hook *qemuhook.Recorder, r *Recording) error {
		*run = tracing{amplify: run.amplify, observe: run.observe, recording: r} // an earlier try may have lost its guest
		return (&tracer{tracing: run, test: t, g: g, hook: hook}).run(ctx)
	}
}

func (t *tracer) run(ctx context.Context) error {
	p := t.test.program
	if t.observe {
		first, err := t.g.tally(ctx)
		if err != nil {
			return err
		}
		t.oracle.Expect(first, "before the program")
	}
	if err := t.follow(ctx); err != nil {
		return err
	}
	if t.ending.failed() {
		return InputError{t.ending.explain(p.Name(), "", p, p.Args...)}
	}
	// Left alone, a kernel commits names within seconds, and writes data back later.
	if err := t.add(ctx, "[fsync of each folder]", agent.SyncFolders); err != nil {
		return err
	}
	if err := t.add(ctx, "[sync]", agent.Settle); err != nil {
		return err
	}
	if p.Check != "" {
		return t.test.checkAfter(ctx, t.g, t.recording.printed)
	}
	last, err := t.g.tally(ctx)
	t.oracle.Expect(last, "when the program has ended")
	t.last = last.Counts()
	return err
}

// follow runs the program from event to event. It waits meanwhile, so the marks are exact.
func (t *tracer) follow(ctx context.Context) error {
	p := t.test.program
	path, err := p.Executable()
	if err != nil {
		return InputError{err}
	}
	command := t.test.command(path, slices.Clone(p.Args)...)
	if strings.Contains(p.Args[0], "/") { // a program may look for its own files from there
		command.Args[0] = path
	}
	command.Traced = true
	t.ending.limit = command.Limit
	for request := (agent.Request{Action: agent.Launch, Command: command}); ; {
		reply, err := t.g.call(ctx, request)
		if err := must(reply.Fault, err); err != nil {
			return err
		}
		event := reply.Event
		if t.ending.note(event); p.Check != "" {
			t.recording.printed = append(t.recording.printed, event.Stdout...)
		}
		request = agent.Request{Action: agent.Resume, Command: agent.Command{Limit: command.Limit}}
		if excess := t.excess(); excess != nil {
			if request.Command.Kill = true; event.Stage < agent.Ended {
				_, err = t.g.call(ctx, request)
			}
			return errors.Join(err, InputError{excess})
		}
		switch event.Stage {
		case agent.Entered:
			err = t.start()
		case agent.Returned:
			err = t.returned(ctx, event)
		default:
			return t.finish("[the program has ended]")
		}
		if err != nil {
			return err
		}
	}
}

func (t *tracer) excess() error {
	name := t.test.program.Name()
	if len(t.recording.calls)-t.injected > maxCalls {
		return fmt.Errorf("%s writes or prints in more than %d system calls, which is the limit; give it less to do", name, maxCalls)
	}
	if len(t.recording.printed) > maxPrinted {
		return fmt.Errorf("%s prints more than %d MiB, which is the limit with --check", name, maxPrinted>>20)
	}
	return nil
}

func (t *tracer) returned(ctx context.Context, event agent.Event) error {
	text := event.Text
	if len(event.Stdout) > 0 {
		text += fmt.Sprintf(" prints %.60q", event.Stdout)
	}
	if err := t.finish(text); err != nil {
		return err
	}
	t.changed = t.changed || event.Changes
	if t.observe && event.Metadata {
		now, err := t.g.tally(ctx)
		if err != nil {
			return err
		}
		t.oracle.Pass(now, "after "+event.Text)
	}
	if !t.amplify || !event.Exposes {
		return nil
	}
	t.injected++
	return t.add(ctx, injectedSync, agent.Settle)
}

// add has the agent do something of its own, as one more operation.
func (t *tracer) add(ctx context.Context, text string, action agent.Action) error {
	if err := t.start(); err != nil {
		return err
	}
	if err := must(t.g.act(ctx, action)); err != nil {
		return err
	}
	return t.finish(text)
}

// start and finish keep the log's marks in pairs. So calls that overlap, in threads or children, are listed in the order of their returns.
func (t *tracer) start() error {
	if t.open {
		return nil
	}
	t.open = true
	return t.hook.Mark(fmt.Sprint("start-", len(t.recording.calls)+1))
}

func (t *tracer) finish(text string) error {
	err := t.start()
	r := t.recording
	r.calls, r.printedBy, t.open = append(r.calls, text), append(r.printedBy, len(r.printed)), false
	return errors.Join(err, t.hook.Mark(fmt.Sprint("return-", len(r.calls))))
}

// PrintedAt returns what a program that has a check had printed by a position in the log.
func (r *Recording) PrintedAt(pos int) []byte {
	done := r.MomentAt(pos).Done
	if done == 0 || r.printedBy == nil {
		return nil
	}
	return r.printed[:r.printedBy[done-1]]
}

func (g *guest) tally(ctx context.Context) (app.Tree, error) {
	reply, err := g.call(ctx, agent.Request{Action: agent.Tally})
	return reply.Files, must(reply.Fault, err)
}
