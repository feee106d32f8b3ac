package dashboard

import (
	"slices"

	"github.com/powercut/powercut/internal/report"
)

// newPicture draws a finding, after a picture for each of the crash lines before it.
func newPicture(k *report.Kept) picture {
	var earlier []picture
	line := 0
	for _, e := range k.EarlierCrashes {
		before := *k
		before.Operations, before.Crash = e.Operations, &e.Crash
		earlier, line = append(earlier, drawFrom(&before, line)), e.Line
	}
	p := drawFrom(k, line)
	p.Earlier = earlier
	for _, e := range slices.Backward(earlier) {
		p.Losses = slices.Concat(e.Losses, p.Losses)
		p.Legend = append(p.Legend, slices.DeleteFunc(e.Legend, func(m mark) bool { return slices.Contains(p.Legend, m) })...)
	}
	return p
}

// drawFrom draws the operations from a crash line on. The requests of that line are those of the recovery.
func drawFrom(k *report.Kept, line int) picture {
	rest := *k
	rest.Operations = slices.DeleteFunc(slices.Clone(k.Operations), func(op report.Operation) bool { return op.Number < line })
	p := draw(&rest)
	for i, r := range p.Before {
		if r.Operation != nil && r.Operation.Number == line && r.Note == "" {
			p.Before[i].Note = "the mount that recovers"
		}
	}
	return p
}
