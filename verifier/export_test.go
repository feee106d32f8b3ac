package verifier

import (
	"slices"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/validfinder"
)

// Relaxations returns the name, the reason and the source of each relaxation.
func Relaxations() (all [][3]string) {
	for _, r := range relaxations {
		all = append(all, [3]string{r.name, r.reason, r.source})
	}
	return all
}

// NewOracleWithout is NewOracle with the relaxation of some name left out.
func NewOracleWithout(name string, history *validfinder.History, touched [][]tree.ID,
	rules map[specs.Rule]specs.Promise) *Oracle {
	o := &Oracle{rules: rules, relaxations: applicable(relaxations, rules)}
	o.relaxations = slices.DeleteFunc(o.relaxations, func(r relaxation) bool { return r.name == name })
	o.build(history, touched)
	return o
}
