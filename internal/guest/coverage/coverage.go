// Package coverage says which of a file system's code a guest has run.
package coverage

// Signal is the best measure of coverage that a kernel offers.
type Signal string

// The signals, best first.
const (
	KCOV      Signal = "KCOV"
	Functions Signal = "function tracer"
	None      Signal = "none"
)

// Point is a piece of code that has run. For one kernel it is the same in every guest.
type Point uint64

// Hit is a point and the function that it lies in.
type Hit struct {
	Point    Point
	Function string
	// Recovery marks a point of the recovery's coverage, which is counted apart.
	Recovery bool
}

// InRecovery returns the hit which says that the code of h has run while a crash state was mounted.
// Its point is another, so it is new even if a workload has run that code before.
func (h Hit) InRecovery() Hit { return Hit{Point: ^h.Point, Function: h.Function, Recovery: true} }
