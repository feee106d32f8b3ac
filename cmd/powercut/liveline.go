package main

import (
	"fmt"
	"io"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
)

// A liveLine shows a status on standard error: below all other text on a terminal, and otherwise as a
// line now and then.
type liveLine struct {
	// All other output has to go through these writers, so that the status is drawn below it.
	stdout, stderr io.Writer

	status atomic.Pointer[string]
	bars   *mpb.Progress // nil without a terminal
	bar    *mpb.Bar
	closed chan struct{}
}

// newLiveLine draws a bar of total steps before the status, unless total is 0. quiet is the time between plain lines.
func newLiveLine(stdout, stderr io.Writer, total int64, quiet time.Duration) *liveLine {
	l := &liveLine{stdout: stdout, stderr: stderr, closed: make(chan struct{})}
	l.set("starting a guest")
	if !isTerminal(stderr) {
		go l.tick(quiet)
		return l
	}
	var style mpb.BarFillerBuilder = mpb.BarStyle()
	if total == 0 {
		style = mpb.NopStyle()
	}
	l.bars = mpb.New(mpb.WithOutput(stderr), mpb.WithWidth(20))
	l.bar = l.bars.New(total+1, style, mpb.AppendDecorators(decor.Any(func(decor.Statistics) string {
		return *l.status.Load()
	})))
	l.stderr = l.bars
	if isTerminal(stdout) {
		l.stdout = l.bars
	}
	return l
}

func (l *liveLine) tick(quiet time.Duration) {
	for {
		select {
		case <-l.closed:
			return
		case <-time.After(quiet):
			fmt.Fprintln(l.stderr, *l.status.Load())
		}
	}
}

func (l *liveLine) set(status string) { l.status.Store(&status) }

func (l *liveLine) advanceTo(steps int64) {
	if l.bar != nil {
		l.bar.SetCurrent(steps)
	}
}

func (l *liveLine) Write(p []byte) (int, error) { return l.stderr.Write(p) }

func (l *liveLine) close() {
	close(l.closed)
	if l.bar != nil {
		l.bar.Abort(true)
		l.bars.Wait()
	}
}
