package work

import "math"

// Rate says in how many recordings of a workload a symptom has shown.
// Which writes a workload causes can depend on a race.
type Rate struct {
	Shown      int `json:"recordings_shown"`
	Recordings int `json:"recordings"`
}

const (
	// fewRecordings that all show a symptom make it a steady one.
	fewRecordings = 3
	// manyRecordings miss a symptom that one recording in six has less than once in two hundred times.
	manyRecordings = 30
	// enoughShown is how often a race has to show for its rate to be of use.
	enoughShown = 5
	// missed is the accepted chance that a candidate of the minimiser has the race, but shows it in none of its tries.
	missed = 0.05
)

// A recorder records a workload once more, and says whether that shows the symptom.
type recorder func() (bool, error)

// Racy says that some recording has not shown the symptom.
func (r Rate) Racy() bool { return r.Shown < r.Recordings }

// measure adds recordings until the rate is known well enough, or until there are most.
func (r *Rate) measure(most int, record recorder) error {
	for r.Recordings < most && (r.Shown < fewRecordings || r.Racy() && r.Shown < enoughShown) {
		shown, err := record()
		if err != nil {
			return err
		}
		r.Recordings++
		if shown {
			r.Shown++
		}
	}
	return nil
}

// tries is how often to record a workload before concluding that it lacks a symptom which has this rate.
func (r Rate) tries() int {
	if !r.Racy() {
		return 1
	}
	share := float64(max(r.Shown, 1)) / float64(r.Recordings)
	return min(int(math.Ceil(math.Log(missed)/math.Log1p(-share))), manyRecordings)
}

// within records until the symptom shows, but at most tries times.
func within(tries int, record recorder) (shown bool, err error) {
	for i := 0; i < tries && !shown && err == nil; i++ {
		shown, err = record()
	}
	return shown, err
}
