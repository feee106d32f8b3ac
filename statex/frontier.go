package statex

import "slices"

// A pending is an undecided class in little memory: siblings share their pins.
type pending struct {
	in      *interval
	pins    []pin
	differs *pin // one more pin, or nil for a whole interval
	rank    int
}

func (p pending) class(s *Space, lose int) *Class {
	if p.differs == nil {
		return s.class(p.in, nil, lose)
	}
	return s.class(p.in, append(slices.Clip(p.pins), *p.differs), lose)
}

// maxPending bounds the frontier's memory. It is far beyond any budget that a run can spend.
const maxPending = 200_000

// A frontier hands out pending classes by rank, and within a rank in order of arrival.
type frontier struct {
	ranks      [][]pending
	count      int
	overflowed bool // a class was given up for lack of room
}

func (f *frontier) Len() int { return f.count }

func (f *frontier) add(p pending) {
	for len(f.ranks) <= p.rank {
		f.ranks = append(f.ranks, nil)
	}
	f.ranks[p.rank] = append(f.ranks[p.rank], p)
	f.count++
	// In-order classes, of rank 0, are never given up.
	for worst := len(f.ranks) - 1; f.count > maxPending && worst > 0; worst-- {
		if n := len(f.ranks[worst]); n > 0 {
			f.ranks[worst] = f.ranks[worst][:n-1]
			f.count--
			f.overflowed = true
		}
	}
}

func (f *frontier) take() pending {
	best := slices.IndexFunc(f.ranks, func(r []pending) bool { return len(r) > 0 })
	p := f.ranks[best][0]
	f.ranks[best] = f.ranks[best][1:]
	f.count--
	return p
}
