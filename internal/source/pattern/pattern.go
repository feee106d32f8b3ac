// Package pattern describes what a workload does to the inode of a finding, without its names and numbers.
// Campaigns tell bugs apart by that, and start to minimise with it. It runs nothing.
package pattern

import (
	"slices"

	"github.com/powercut/powercut/workload"
)

// Relation says how the inode of an operation stands to a finding.
// It is empty if the operation has no inode, or the finding no path.
type Relation string

// The relations.
const (
	Self   Relation = "self"   // it has had the finding's path
	Parent Relation = "parent" // it is a directory above such an inode
	Other  Relation = "other"
)

// Step is an operation as a pattern has it. It has either a verb, or only the name of an ioctl.
type Step struct {
	Verb   workload.Verb       `json:"verb,omitempty"`
	Ioctl  string              `json:"ioctl,omitempty"`
	On     Relation            `json:"on,omitempty"`
	Falloc workload.FallocMode `json:"mode,omitempty"`
	// Across says that a link or rename leads into another directory, and Replaces that the new name was in use.
	Across   bool `json:"across,omitempty"`
	Replaces bool `json:"replaces,omitempty"`
	// Into says that the finding's inode is the destination of a copy or clone.
	Into bool `json:"into,omitempty"`
	// Thread says that it runs in a thread of its own.
	Thread bool `json:"thread,omitempty"`
	// Options are those of a remount or a reconfigure.
	Options string `json:"options,omitempty"`
}

// Effect is that of the verb. An ioctl has the zero Effect.
func (s Step) Effect() workload.Effect { return workload.Op{Verb: s.Verb}.Effect() }

// allows says whether other does all that s does. The minimiser has made s as plain as it could.
func (s Step) allows(other Step) bool {
	if other.Verb != s.Verb && other.Effect().Simpler != "" {
		other.Verb = other.Effect().Simpler
	}
	other.Across, other.Replaces = other.Across && s.Across, other.Replaces && s.Replaces
	other.Thread = other.Thread && s.Thread
	return s == other
}

// Steps is a pattern: the steps of a workload in order, with no step twice in a row.
type Steps []Step

func (p Steps) allows(other Step) bool {
	return slices.ContainsFunc(p, func(s Step) bool { return s.allows(other) })
}

// Only returns the steps for which keep is true.
func (p Steps) Only(keep func(Step) bool) Steps {
	return slices.DeleteFunc(slices.Clone(p), func(s Step) bool { return !keep(s) })
}

// Among says whether whole has each step of p, in any order.
func (p Steps) Among(whole Steps) bool {
	return !slices.ContainsFunc(p, func(s Step) bool { return !slices.ContainsFunc(whole, s.allows) })
}

// Within says whether whole has the steps of p in their order.
func (p Steps) Within(whole Steps) bool {
	for _, other := range whole {
		if len(p) > 0 && p[0].allows(other) {
			p = p[1:]
		}
	}
	return len(p) == 0
}

// SameSet says whether two patterns have the same steps, in any order.
func (p Steps) SameSet(other Steps) bool { return p.Among(other) && other.Among(p) }
