package ace

import (
	"errors"
	"fmt"
	"iter"
	"math"
	"slices"
	"strings"

	"github.com/powercut/powercut/internal/source/jlang"
	"github.com/powercut/powercut/workload"
)

const (
	// order is raised when the same bounds come to give other workloads, or another order.
	order = 1
	// maxSequences keeps counting, which visits each sequence of choices, to about a second.
	maxSequences = 20_000_000
)

// Workload is one member of a Set.
type Workload struct {
	Index int64  // from 0 within the shard
	Name  string // such as seq1-000042.pcw; the same in every shard
	Text  string // .pcw
	// Repeat says that an earlier workload, perhaps of another shard, has the same Text. ACE
	// counts every persistence choice after mmapwrite and fdatasync, and then leaves it out.
	Repeat bool
}

// Shard is every Of-th workload, starting with the Number-th. Number counts from 1.
type Shard struct{ Number, Of int64 }

// Set is the workloads of one shard. It is immutable.
type Set struct {
	parts []part
	shard Shard
}

// A part is the workloads of one Bounds.
type part struct {
	Bounds
	choices []choice
	// ways[n] is the number of ways to persist a sequence when fsync has n names to choose from.
	ways  [nameCount + 1]int64
	count int64
}

// New returns a shard, which must exist, of the workloads of each of the bounds in turn.
func New(shard Shard, bounds ...Bounds) (*Set, error) {
	s := &Set{shard: shard}
	for _, b := range bounds {
		p, err := newPart(b.canonical())
		if err != nil {
			return nil, err
		}
		s.parts = append(s.parts, p)
	}
	return s, nil
}

func newPart(b Bounds) (part, error) {
	p := part{Bounds: b}
	if !slices.ContainsFunc(b.Persist, func(v jlang.Verb) bool { return v != jlang.None }) {
		return p, errors.New("a workload must end with fsync, fdatasync or sync, and the bounds allow none of them")
	}
	for _, verb := range b.Ops {
		choices := b.choices(verb)
		if len(choices) == 0 {
			return p, fmt.Errorf("the bounds leave %s no arguments to take; "+
				"widen them, or leave the operation out", verb)
		}
		p.choices = append(p.choices, choices...)
	}
	if sequences := math.Pow(float64(len(p.choices)), float64(b.Seq)); sequences > maxSequences {
		return p, fmt.Errorf("the bounds are too wide to count: "+
			"%d choices of operation and arguments make %.0f sequences of %d, and the limit is %d; "+
			"allow fewer operations, files, modes or ranges", len(p.choices), sequences, b.Seq, maxSequences)
	}
	for n := range p.ways {
		options := b.persistence(1<<n - 1)
		p.ways[n] = 1
		for i := range b.Seq {
			p.ways[n] *= int64(len(b.after(i, options)))
		}
	}
	for ops := range p.sequences() {
		p.count += p.ways[targets(ops).size()]
	}
	if p.count == 0 {
		return p, fmt.Errorf("no workload of %s is within the bounds", b.label())
	}
	return p, nil
}

// after returns those of the persistence options that can follow the i-th operation.
func (b *Bounds) after(i int, options []choice) []choice {
	if last := len(options) - 1; i == b.Seq-1 && last >= 0 && options[last].verb == jlang.None {
		return options[:last]
	}
	return options
}

// sequences yields each admitted sequence of operations, in one slice that it overwrites.
func (p *part) sequences() iter.Seq[[]*choice] {
	return func(yield func([]*choice) bool) {
		ops := make([]*choice, p.Seq)
		var fill func(i int) bool
		fill = func(i int) bool {
			if i == len(ops) {
				return !p.admits(ops) || yield(ops)
			}
			for c := range p.choices {
				if ops[i] = &p.choices[c]; !fill(i + 1) {
					return false
				}
			}
			return true
		}
		fill(0)
	}
}

// Count returns the number of workloads in the shard, repeats included.
func (s *Set) Count() int64 {
	var total int64
	for _, p := range s.parts {
		total += p.count
	}
	if total < s.shard.Number {
		return 0
	}
	return (total-s.shard.Number)/s.shard.Of + 1
}

// String describes the bounds and the shard. Sets with the same description have the same workloads.
func (s *Set) String() string {
	var text strings.Builder
	for _, p := range s.parts {
		text.WriteString(p.describe() + "; ")
	}
	return fmt.Sprintf("%sshard %d/%d; order %d", &text, s.shard.Number, s.shard.Of, order)
}

// All yields the shard's workloads in a fixed order, from the one whose Index is from.
func (s *Set) All(from int64) iter.Seq[Workload] {
	return func(yield func(Workload) bool) {
		index, count := max(from, 0), s.Count()
		if index >= count {
			return
		}
		r := renderer{spelled: map[workload.Op]string{}}
		skip := s.shard.Number - 1 + index*s.shard.Of // workloads between here and the next one wanted
		for _, p := range s.parts {
			label, passed := p.label(), int64(0)
			for ops := range p.sequences() {
				names := targets(ops)
				ways := p.ways[names.size()]
				var options []choice
				for ; skip < ways; skip += s.shard.Of {
					if options == nil {
						options = p.persistence(names)
					}
					w := Workload{Index: index, Name: fmt.Sprintf("%s-%06d.pcw", label, passed+skip+1)}
					w.Text, w.Repeat = r.render(&p.Bounds, ops, options, skip)
					if index++; !yield(w) || index == count {
						return
					}
				}
				skip, passed = skip-ways, passed+ways
			}
		}
	}
}

// A renderer keeps its buffers from one workload to the next.
type renderer struct {
	script  script
	text    []byte
	spelled map[workload.Op]string // the bounds allow only so many operations
}

// render spells the operations with the way-th combination of persistence options.
func (r *renderer) render(b *Bounds, ops []*choice, options []choice, way int64) (text string, repeat bool) {
	var picks [MaxSeq]int64
	for i := len(ops) - 1; i >= 0; i-- {
		n := int64(len(b.after(i, options)))
		picks[i], way = way%n, way/n
	}
	r.script.reset()
	r.text = append(r.text[:0], "# ACE"...)
	separator := ": "
	add := func(c *choice) {
		r.script.add(c)
		r.text, separator = append(append(r.text, separator...), c.text...), "; "
	}
	for i, op := range ops {
		if add(op); op.persistsItself() {
			repeat = repeat || picks[i] > 0
		} else {
			add(&options[picks[i]])
		}
	}
	r.script.finish()
	r.text = append(r.text, '\n')
	for _, op := range r.script.out.Ops() {
		line, ok := r.spelled[op]
		if !ok {
			line = op.String() + "\n"
			r.spelled[op] = line
		}
		r.text = append(r.text, line...)
	}
	return string(r.text), repeat
}
