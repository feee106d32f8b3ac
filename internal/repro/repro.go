// Package repro turns a finding into programs that show it without powercut:
// one C file, and a test for xfstests. It is pure. docs/reproducers.md says how to run them.
package repro

import (
	"errors"
	"fmt"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/verifier"
	"github.com/powercut/powercut/workload"
)

// ErrNotPossible says that a finding has no reproducer of the sort that was asked for. It is wrapped with the reason.
var ErrNotPossible = errors.New("not possible")

func notPossible(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrNotPossible, fmt.Sprintf(format, args...))
}

// Cut is the sort of power failure that a finding needs.
type Cut uint8

// The sorts of power failure.
const (
	NoCut    Cut = iota // the file system fails with the power on
	PlainCut            // between two calls, with every completed write on the disk
	ExactCut            // inside a call, or with writes lost or torn, so that only the log gives the state
)

// Case is a finding with what led to it.
type Case struct {
	Workload *workload.Workload
	// Failed lists the indexes of the operations that failed in the recording, as their "?" allows.
	Failed  []int
	Profile *specs.Profile
	// Kernel is the release that showed the finding.
	Kernel string
	// Image names the user's image that the workload started from. It is empty after mkfs.
	Image string

	Finding verifier.Finding
	Cut     Cut
	// Moment is when the power failed. It is not used with NoCut.
	Moment verifier.Moment
	// Mark is the mark in the folder's writes.log up to which a replay gives the bad state. It is not used with NoCut.
	Mark string
}

// C returns a program, to be saved as repro.c, that runs the workload up to the cut and checks the broken promise.
func C(Case) ([]byte, error) { return nil, notPossible("the C reproducer is not written yet") }

// Xfstest returns a test for xfstests and its expected output. It needs a PlainCut.
func Xfstest(Case) (test, out []byte, err error) {
	return nil, nil, notPossible("the xfstests test is not written yet")
}
