package verifier

import (
	"fmt"

	"github.com/powercut/powercut/tree"
)

// Structure returns what is wrong with a tree whatever its history: names that
// cannot be read, and link counts that do not match the names.
func Structure(t *tree.Tree) []Finding {
	var findings []Finding
	for _, fault := range t.Faults {
		f := bug(Symptom{Code: ReadFails, Subject: fault.Call, Detail: fault.Errno.Error()})
		f.Path, f.Claim = fault.Path, &Claim{Paths: []string{"."}, Aspect: OfReadable}
		if fault.Call == "lookup" || fault.Call == "lstat" || fault.Call == "readdir" {
			f.Code = LookupFails
		}
		findings = append(findings, f)
	}
	if len(findings) > 0 {
		return findings // with names missing, no count can be expected to match
	}
	names := map[tree.ID][]string{}
	var order []tree.ID
	for name, id := range t.Names() {
		names[id] = append(names[id], name)
		if len(names[id]) == 1 {
			order = append(order, id)
		}
	}
	for _, id := range order {
		n, want := t.Inodes[id], len(names[id])
		if n.Type == tree.Directory {
			if want > 1 {
				f := bug(Symptom{Code: DirectoryHasTwoNames})
				f.Path, f.Expected, f.Found = names[id][0], "one name", names[id][0]+" and "+names[id][1]
				f.Claim = &Claim{Paths: names[id][:2], Absent: true, Loose: true}
				findings = append(findings, f)
			}
			want = 2 + subdirectories(t, n)
			// A file system that does not count subdirectories says 1: see find(1), -noleaf.
			if n.Links == 1 {
				continue
			}
		}
		if int(n.Links) != want {
			f := bug(Symptom{Code: LinkCountWrong})
			f.Path = names[id][0]
			f.Expected, f.Found = fmt.Sprint("link count ", want), fmt.Sprint("link count ", n.Links)
			f.Claim = &Claim{Paths: names[id][:1], Guard: f.Path, Aspect: OfLinkCount}
			findings = append(findings, f)
		}
	}
	return findings
}

func subdirectories(t *tree.Tree, dir *tree.Inode) (count int) {
	for _, id := range dir.Entries {
		if t.Inodes[id].Type == tree.Directory {
			count++
		}
	}
	return count
}

// Unstable returns the finding for the first way in which a clean unmount changed a tree, if it did.
func Unstable(before, after *tree.Tree) []Finding {
	if len(after.Faults) > 0 {
		f := Structure(after)[0]
		f.Phase = AcrossUnmount
		return []Finding{f}
	}
	diffs := tree.Diff(before, after)
	if len(diffs) == 0 {
		return nil
	}
	d := diffs[0]
	f := bug(Symptom{Phase: AcrossUnmount})
	f.Path, f.Expected, f.Found, f.Claim = d.Path, d.Want, d.Got, unstableClaim(before, d)
	switch d.Aspect {
	case tree.Missing:
		f.Code = NameGone
	case tree.Extra:
		f.Code = NameAppears
	case tree.Contents:
		f.Code = ContentsChange
	default:
		f.Code, f.Subject = AttributeChanges, string(d.Aspect)
	}
	return []Finding{f}
}
