package main

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"time"

	"github.com/vbauerster/mpb/v8"
	"github.com/vbauerster/mpb/v8/decor"
	"golang.org/x/term"

	"github.com/powercut/powercut/internal/pipeline"
	"github.com/powercut/powercut/internal/report"
	"github.com/powercut/powercut/statex"
)

// quiet is how long a run with no terminal goes without a line of progress.
const quiet = 10 * time.Second

// A console shows verdicts in the order of the workloads, and progress on standard
// error: a bar on a terminal, plain lines otherwise. What is written to it goes there too.
type console struct {
	stdout, stderr io.Writer
	asJSON         bool
	names          []string

	bars   *mpb.Progress // nil without a terminal
	bar    *mpb.Bar
	status atomic.Pointer[string]

	lock    sync.Mutex
	parts   map[int]float64 // how far each running workload has come, from 0 to 1
	waiting map[int]string
	shown   int
	closed  chan struct{}
}

const barSteps = 1000 // for each workload

func isTerminal(w io.Writer) bool {
	f, ok := w.(*os.File)
	return ok && term.IsTerminal(int(f.Fd()))
}

func newConsole(stdout, stderr io.Writer, items []pipeline.Item, asJSON bool) *console {
	c := &console{stdout: stdout, stderr: stderr, asJSON: asJSON, parts: map[int]float64{}, waiting: map[int]string{}, closed: make(chan struct{})}
	for _, it := range items {
		c.names = append(c.names, report.Printable(filepath.Base(it.Name)))
	}
	c.status.Store(new("starting a guest"))
	if !isTerminal(stderr) {
		go c.tick()
		return c
	}
	c.bars = mpb.New(mpb.WithOutput(stderr), mpb.WithWidth(20))
	c.bar = c.bars.AddBar(int64(len(items))*barSteps+1, mpb.BarRemoveOnComplete(),
		mpb.AppendDecorators(decor.Any(func(decor.Statistics) string { return *c.status.Load() })))
	// Text for the terminal has to go through the bar, which draws itself below it.
	if c.stderr = c.bars; isTerminal(stdout) {
		c.stdout = c.bars
	}
	return c
}

func (c *console) tick() {
	for {
		select {
		case <-c.closed:
			return
		case <-time.After(quiet):
			fmt.Fprintln(c.stderr, *c.status.Load())
		}
	}
}

func (c *console) Write(p []byte) (int, error) { return c.stderr.Write(p) }

func (c *console) Progress(index int, so statex.Progress) {
	c.lock.Lock()
	defer c.lock.Unlock()
	status := c.names[index] + ": recording, and finding the valid states"
	if so.States != nil {
		status = fmt.Sprintf("%s: %s of %s states, %d recoveries", c.names[index], report.Count(so.Decided), report.Count(so.States), so.Recoveries)
	}
	if c.status.Store(&status); c.bar == nil {
		return
	}
	// How many recoveries are to come is not known, so each takes a share of the way that is left.
	c.parts[index] = float64(so.Recoveries) / float64(so.Recoveries+30)
	done := float64(c.shown + len(c.waiting))
	for _, part := range c.parts {
		done += part
	}
	c.bar.SetCurrent(int64(done * barSteps))
}

// show prints a workload's verdict once all before it have been.
func (c *console) show(index int, text string) error {
	c.lock.Lock()
	defer c.lock.Unlock()
	delete(c.parts, index)
	c.waiting[index] = text
	for {
		text, ok := c.waiting[c.shown]
		if !ok {
			return nil
		}
		delete(c.waiting, c.shown)
		c.shown++
		if _, err := io.WriteString(c.stdout, text); err != nil {
			return err
		}
	}
}

// close prints the verdicts that still wait for one that will not come, and removes the bar.
func (c *console) close() {
	close(c.closed)
	for i := range c.names {
		fmt.Fprint(c.stdout, c.waiting[i])
	}
	if c.bar != nil {
		c.bar.Abort(true)
		c.bars.Wait()
	}
}
