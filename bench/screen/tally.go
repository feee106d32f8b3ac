package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/powercut/powercut/bench/internal/meter"
	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/internal/engine/screen"
)

// A measured is a result with the CPU time that it took, that of the guests included.
type measured struct {
	*engine.Result
	cpu float64 // in seconds
}

func measure(run func() (*engine.Result, error)) (measured, error) {
	before := meter.TreeCPU(os.Getpid())
	result, err := run()
	return measured{result, meter.TreeCPU(os.Getpid()) - before}, err
}

func (m measured) flagged() bool { return len(m.Findings) > 0 }

func (m measured) findings() string {
	var parts []string
	for _, f := range m.Findings {
		parts = append(parts, fmt.Sprintf("%s %v", f.Title(), screen.HintOf(f, m.Workload.Ops)))
	}
	return strings.Join(parts, "; ")
}

// A tally sums up some workloads.
type tally struct {
	ran, refused, operations   int
	both, onlyDeep, onlyScreen int
	screen, deep               cost
}

type cost struct {
	cpu        float64
	recoveries int
}

func (t *tally) add(screened, deep measured) {
	t.ran++
	t.operations += len(screened.Workload.Ops)
	t.screen = cost{t.screen.cpu + screened.cpu, t.screen.recoveries + screened.Recoveries}
	t.deep = cost{t.deep.cpu + deep.cpu, t.deep.recoveries + deep.Recoveries}
	switch {
	case screened.flagged() && deep.flagged():
		t.both++
	case deep.flagged():
		t.onlyDeep++
	case screened.flagged():
		t.onlyScreen++
	}
}

func (t tally) String() string {
	n := float64(max(t.ran, 1))
	each := func(c cost) string {
		return fmt.Sprintf("%.0f ms and %.1f recoveries", 1000*c.cpu/n, float64(c.recoveries)/n)
	}
	return fmt.Sprintf("%d workloads of %.1f operations, %d more refused; the screen suspects %d of the %d that the "+
		"deep check flags, and %d others; each costs the screen %s, and the deep check %s",
		t.ran, float64(t.operations)/n, t.refused, t.both, t.both+t.onlyDeep, t.onlyScreen, each(t.screen), each(t.deep))
}
