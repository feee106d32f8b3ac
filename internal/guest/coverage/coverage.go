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
}
