package campaign

import "slices"

const (
	// memory is about how many workloads an arm is judged by.
	memory = 400
	// mostBoost bounds the factor by which its results raise or lower an arm's share.
	mostBoost = 3
	// usualSeconds is about what a fresh workload takes under emulation. Only its ratio to other costs lasts.
	usualSeconds = 0.5
)

// An arm is one of the choices among which a schedule shares out time, as in a multi-armed bandit.
type arm[T comparable] struct {
	choice T
	share  float64 // before any results, relative to the others; 0 if it cannot be chosen at present
	cost   float64 // of one workload before any results, in fresh workloads

	credit float64 // the seconds that it is owed
	result         // lately
}

// A result is what some workloads have taken and brought.
type result struct {
	runs, seconds float64
	news          float64 // see newsOf
	wasted        float64 // runs that met a known bug, or could not be judged
}

func (r result) plus(other result, factor float64) result {
	return result{r.runs + factor*other.runs, r.seconds + factor*other.seconds,
		r.news + factor*other.news, r.wasted + factor*other.wasted}
}

// A schedule takes turns among arms, so that each gets its share of the time. It draws no random numbers, so no
// arm waits long for its first turn. Results, if it is told any, move time to the arms that bring most news a second.
type schedule[T comparable] struct{ arms []*arm[T] }

func (s *schedule[T]) add(choice T, share, cost float64) {
	s.arms = append(s.arms, &arm[T]{choice: choice, share: share, cost: cost})
}

func (s *schedule[T]) remove(choice T) {
	s.arms = slices.DeleteFunc(s.arms, func(a *arm[T]) bool { return a.choice == choice })
}

func (s *schedule[T]) total() (sum result) {
	for _, a := range s.arms {
		sum = sum.plus(a.result, 1)
	}
	return sum
}

// next returns the choice for the next workload. Some arm must have a share.
func (s *schedule[T]) next() T {
	total := s.total()
	var best *arm[T]
	var shares float64
	for _, a := range s.arms {
		shares += a.earned(total)
		if a.share > 0 && (best == nil || a.credit-a.price(total) > best.credit-best.price(total)) {
			best = a
		}
	}
	price := best.price(total)
	best.credit -= price
	for _, a := range s.arms {
		a.credit += price * a.earned(total) / shares
	}
	return best.choice
}

// price estimates the seconds of the arm's next workload. total is the result of all arms.
func (a *arm[T]) price(total result) float64 {
	usual := (total.seconds + usualSeconds) / (total.runs + 1)
	return (a.seconds + a.cost*usual) / (a.runs + 1)
}

// earned is the arm's share in the light of its results.
func (a *arm[T]) earned(total result) float64 {
	// These keep a few workloads from deciding.
	const someNews, someRuns = 4, 4
	expected := 0.0
	if total.seconds > 0 {
		expected = total.news * a.seconds / total.seconds
	}
	boost := (a.news + someNews) / (expected + someNews) * (1 - a.wasted/(a.runs+someRuns))
	return a.share * min(max(boost, 1.0/mostBoost), mostBoost)
}

// learn takes in the result of one workload.
func (s *schedule[T]) learn(choice T, r result) {
	for _, a := range s.arms {
		a.result = a.plus(a.result, -1.0/memory)
		if a.choice == choice {
			a.result = a.plus(r, 1)
		}
	}
}
