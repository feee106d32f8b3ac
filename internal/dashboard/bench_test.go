package dashboard

import (
	"net/http"
	"syscall"
	"testing"
	"time"
)

// BenchmarkOpen times requests to a synthetic campaign.
// Each opens the folder and the database anew, and ends with the page's last byte.
func BenchmarkOpen(b *testing.B) {
	// One workload is refused, and so is not counted.
	s := synthetic{workloads: 100_001, findings: 1000, points: 50_000}.site(b)
	for _, page := range []struct{ name, path, has string }{
		{"overview", "/", "100,000"}, {"overview's findings", "/?findings=20", "951 to 1,000 of 1,000"},
		{"finding", "/findings/1000", "Power cut"}, {"corpus", "/corpus", "of 5,000"},
		{"coverage", "/coverage", "of 5,000"},
	} {
		b.Run(page.name, func(b *testing.B) {
			var slowest time.Duration
			before := cpuTime(b)
			for b.Loop() {
				began := time.Now()
				s.get(b, page.path, http.StatusOK, page.has)
				slowest = max(slowest, time.Since(began))
			}
			b.ReportMetric(1000*(cpuTime(b)-before).Seconds()/float64(b.N), "cpu-ms/op")
			b.ReportMetric(1000*slowest.Seconds(), "slowest-ms")
		})
	}
}

func cpuTime(b *testing.B) time.Duration {
	var usage syscall.Rusage
	check(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}
