package verifier

import (
	"fmt"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/validfinder"
	"github.com/powercut/powercut/workload"
)

// Departed returns the finding for a tree that, with no crash, is not what ops have made it.
func Departed(d *validfinder.Departure, ops []workload.Op) Finding {
	f := Finding{Level: specs.Bug, Kind: WrongAttribute, Path: d.Path, Expected: d.Want, Found: d.Got, PromisedAt: d.Time}
	f.Source = "what the workload has done up to that operation, with no crash"
	if first := ops[d.Since].Line; first != ops[d.Time-1].Line {
		f.Source += fmt.Sprintf("; the whole tree was last read before line %d, so the cause may lie from there on", first)
	}
	claim := &Claim{Paths: []string{d.Path}}
	switch d.Aspect {
	case tree.Missing:
		f.Kind, f.Title, f.Claim = LostName, "a name is gone", claim
	case tree.Extra:
		claim.Absent = true
		f.Kind, f.Title, f.Claim = NameComeBack, "a name is there that should not be", claim
	case validfinder.OtherInode:
		f.Kind, f.Title = ForeignData, "a name leads to the wrong inode"
	case tree.Contents:
		f.Kind, f.Title, f.Claim = LostData, "a file does not hold what was written to it", bytesClaim(d)
	case "size":
		claim.Aspect, claim.Sizes = OfSize, []tree.Range{{Start: d.Size, End: d.Size + 1}}
		f.Title, f.Claim = "an inode has the wrong size", claim
	default:
		f.Title = "an inode has the wrong " + string(d.Aspect)
	}
	f.Title = "with no crash, " + f.Title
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
