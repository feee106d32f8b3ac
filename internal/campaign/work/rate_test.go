package work

import (
	"math/rand/v2"
	"testing"
)

func TestASteadySymptomCostsFewRecordings(t *testing.T) {
	rate := Rate{Shown: 1, Recordings: 1}
	err := rate.measure(manyRecordings, func() (bool, error) { return true, nil })
	if err != nil || rate != (Rate{fewRecordings, fewRecordings}) || rate.tries() != 1 {
		t.Errorf("got %+v with %d tries, %v", rate, rate.tries(), err)
	}
}

// With one try, more than four in five candidates that have this race would be taken for clean.
func TestTheMeasuredRateGivesEnoughTries(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	race := func() (bool, error) { return random.IntN(40) < 7, nil }
	const rounds = 2000
	misses := 0
	for range rounds {
		rate := Rate{Shown: 1, Recordings: 1}
		if err := rate.measure(manyRecordings, race); err != nil || rate.Recordings > manyRecordings {
			t.Fatalf("got %+v, %v", rate, err)
		}
		if shown, _ := within(rate.tries(), race); !shown {
			misses++
		}
	}
	if misses > rounds/5 {
		t.Errorf("the race is missed in %d of %d rounds", misses, rounds)
	}
}
