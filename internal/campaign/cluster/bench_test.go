package cluster

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/powercut/powercut/internal/campaign"
	"github.com/powercut/powercut/internal/campaign/work"
	"github.com/powercut/powercut/internal/report"
)

// counted is a source of so many workloads, each about as long as one of ACE's seq-2.
type counted int64

func (n counted) Plan(number int64, _ []campaign.Entry) (campaign.Plan, bool) {
	job := work.Job{Task: work.Run, Name: fmt.Sprint(number),
		Input: work.Input{Text: strings.Repeat("write A/foo 0 32k\n", 8)}}
	return campaign.Plan{Job: job}, number < int64(n)
}

func (counted) Done(campaign.Plan, work.Outcome) error { return nil }

// BenchmarkSimulatedWorkers is a real coordinator, campaign folder and NATS server, and workers that answer
// at once over loopback with no guest. They all share this machine's cores.
func BenchmarkSimulatedWorkers(b *testing.B) {
	r := newRig(b, Setup{}, "")
	var ops []work.Operation
	for name := range strings.FieldsSeq("mkdir creat write fsync link rename creat fsync") {
		ops = append(ops, work.Operation{Name: name, Succeeded: true})
	}
	for i := range 8 {
		w := r.worker(b, fmt.Sprint(i), func(_ context.Context, job work.Job) (work.Outcome, error) {
			return work.Outcome{Input: job.Input, Operations: ops, Text: strings.Repeat("x", 100),
				Verdict: &report.Verdict{States: 257, Decided: 257, Exhaustive: true, Recoveries: 3}}, nil
		})
		w.Jobs = 8
		start(b, w)
	}
	for r.Slots() < 2*8*8 {
		sleep(b.Context(), retryAfter)
	}
	folder, err := campaign.Open(b.TempDir(), campaign.Subject{}, nil)
	check(b, err)
	defer folder.Close()
	b.ResetTimer()
	check(b, folder.Run(b.Context(), counted(b.N), r, campaign.Options{Slots: r.Slots, Workers: r.Workers}))
	b.StopTimer()
	status, err := folder.Reader().Status()
	if check(b, err); status.Workloads != int64(b.N) {
		b.Fatalf("%d of %d workloads are counted", status.Workloads, b.N)
	}
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "results/s")
}
