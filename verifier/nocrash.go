package verifier

import (
	"fmt"

	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/validfinder"
	"github.com/powercut/powercut/workload"
)

// WrongWithoutCrash returns the finding for a tree that, with no crash, is not what ops have made it.
func WrongWithoutCrash(d *validfinder.Departure, ops []workload.Op) Finding {
	f := bug(Symptom{Phase: WithoutACrash})
	f.Path, f.Expected, f.Found, f.PromisedAt = d.Path, d.Want, d.Got, d.Time
	f.Source = "what the workload has done up to that operation, with no crash"
	if first := ops[d.Since].Line; first != ops[d.Time-1].Line {
		const note = "; the whole tree was last read before line %d, so the cause may lie from there on"
		f.Source += fmt.Sprintf(note, first)
	}
	claim := &Claim{Paths: []string{d.Path}}
	switch d.Aspect {
	case tree.Missing:
		f.Code, f.Claim = NameGone, claim
	case tree.Extra:
		claim.Absent = true
		f.Code, f.Claim = NameUnexpected, claim
	case validfinder.OtherInode:
		f.Code = NameHasWrongInode
	case tree.Contents:
		f.Code, f.Claim = ContentsWrong, bytesClaim(d)
	case "size":
		claim.Aspect, claim.Sizes = OfSize, []tree.Range{{Start: d.Size, End: d.Size + 1}}
		f.Code, f.Subject, f.Claim = AttributeWrong, string(d.Aspect), claim
	default:
		f.Code, f.Subject = AttributeWrong, string(d.Aspect)
	}
	if d.Path == "" {
		f.Claim, f.Found = nil, f.Found+", in an open file that has no name"
	}
	return f
}

// bytesClaim is about the first of the wrong bytes. It is nil where only the sums of blocks are known.
func bytesClaim(d *validfinder.Departure) *Claim {
	if d.Right == nil {
		return nil
	}
	r := tree.Range{Start: d.Bytes.Start, End: d.Bytes.Start + int64(len(d.Right))}
	var right, wrong Pattern
	for i := range d.Right {
		at := (r.Start + int64(i)) % int64(len(right))
		right[at], wrong[at] = d.Right[i], d.Wrong[i]
	}
	return &Claim{Paths: []string{d.Path}, Aspect: OfData, Bytes: r, Patterns: []Pattern{right}, Instead: wrong}
}
