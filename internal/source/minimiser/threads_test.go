package minimiser_test

import (
	"context"
	"regexp"
	"testing"

	"github.com/powercut/powercut/internal/source/minimiser"
	"github.com/powercut/powercut/workload"
)

func TestOnlyNeededThreadsStay(t *testing.T) {
	const text = "creat a\nhold write 3\n& fsync a\n& chmod a 0600\nwait\nhold flush\n& sync\nwait\nremount\n"
	for shows, want := range map[string]string{
		`(?s)fsync.*chmod`:                    "fsync a\nchmod a 0600\n",
		`(?s)hold write.*& fsync.*chmod`:      "hold write\n& fsync a\nchmod a 0600\n",
		`(?s)write 3.*& chmod`:                "hold write 3\n& chmod a 0600\n",
		`(?s)& fsync.*\n(& )?sync\n.*remount`: "& fsync a\nsync\nwait\nremount\n",
	} {
		w, err := workload.Parse("test.pcw", []byte(text), nil)
		if err != nil {
			t.Fatal(err)
		}
		got, err := minimiser.Minimise(t.Context(), w, nil, func(_ context.Context, w *workload.Workload) (bool, error) {
			return regexp.MatchString(shows, w.String())
		})
		if err != nil || got.String() != want {
			t.Errorf("for %s: got %q and %v, want %q", shows, got, err, want)
		}
	}
}
