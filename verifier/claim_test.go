package verifier_test

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/verifier"
)

// passes tests a claim as a reproducer does. live is the file system when the power failed.
func passes(t *rapid.T, c *verifier.Claim, v, live volume) bool {
	found := v.tree()
	names := maps.Collect(found.Names())
	if c.Guard != "" && names[c.Guard] == "" {
		return true
	}
	if c.Aspect == verifier.OfDistinct {
		return names[c.Paths[0]] == "" || names[c.Paths[0]] != names[c.Paths[1]]
	}
	return slices.ContainsFunc(c.Paths, func(name string) bool {
		n := found.Inodes[names[name]]
		if n == nil || c.Absent {
			return n == nil && c.Absent
		}
		if c.Aspect == verifier.OfIdentity {
			return names[name] == live.lookup(c.Key)
		}
		if c.Aspect == verifier.OfMtime {
			order := n.Modified.Compare(live[live.lookup(c.Key)].stamp.Modified)
			return order == 0 || order > 0 && c.OrLater
		}
		return meets(t, c, n)
	})
}

func meets(t *rapid.T, c *verifier.Claim, n *tree.Inode) bool {
	within := func(at int64) func(tree.Range) bool {
		return func(r tree.Range) bool { return r.Start <= at && at < r.End }
	}
	switch c.Aspect {
	case verifier.OfName:
		return true
	case verifier.OfType:
		return slices.Contains(c.Values, string(n.Type))
	case verifier.OfMode:
		return slices.Contains(c.Values, fmt.Sprintf("%o", n.Mode&0o7777))
	case verifier.OfOwner:
		return slices.Contains(c.Values, fmt.Sprint(n.UID, ":", n.GID))
	case verifier.OfTarget:
		return slices.Contains(c.Values, n.Target)
	case verifier.OfXattr:
		value, present := n.Xattrs[c.Key]
		return present && slices.Contains(c.Values, value) || !present && c.MayLack
	case verifier.OfSize:
		return slices.ContainsFunc(c.Sizes, within(n.Size))
	case verifier.OfReserved:
		return n.Size > c.Bytes.Start || slices.ContainsFunc(n.Reserved, within(c.Bytes.Start))
	case verifier.OfFile:
		return slices.ContainsFunc(c.Files, func(f *verifier.File) bool {
			return !slices.ContainsFunc(f.Aspects, func(a *verifier.Claim) bool { return !meets(t, a, n) })
		})
	case verifier.OfData:
		data := n.Block(c.Bytes.Start / tree.BlockSize).Bytes()
		for at := c.Bytes.Start; at < min(c.Bytes.End, n.Size); at++ {
			if !slices.ContainsFunc(c.Patterns, func(p verifier.Pattern) bool { return p[at%8] == data[at%tree.BlockSize] }) {
				return false
			}
		}
		return c.MayLack || n.Size >= c.Bytes.End
	}
	t.Fatalf("unknown aspect in %+v", c)
	return false
}

// The wrong trees are those of earlier crashes, which break the promises made since.
func TestClaimsTellWrongTreesFromLegalOnes(t *testing.T) {
	profiles := profilesFor(t, "ext4 f2fs f2fs:fsync_mode=nobarrier")
	lines := rapid.SliceOfN(randomLine(), 8, 24)
	var findings, exact int
	rapid.Check(t, func(t *rapid.T) {
		r := newTrial(t, append(prologue(), lines.Draw(t, "workload")...))
		oracle := r.oracle(rapid.SampledFrom(profiles).Draw(t, "profile"))
		at, live := verifier.Moment{Done: len(r.ops), Started: len(r.ops)}, r.states[len(r.ops)]
		var legal []volume
		for _, style := range crashStyles {
			legal = append(legal, style.crash(t, r, at))
		}
		for then := range r.ops {
			wrong := dataLags(t, r, verifier.Moment{Done: then, Started: then})
			for _, f := range oracle.Judge(wrong.tree(), at) {
				if findings++; f.Claim == nil {
					continue
				}
				if passes(t, f.Claim, wrong, live) {
					t.Fatalf("the tree of time %d passes %+v of %+v", then, f.Claim, f)
				}
				if f.Claim.Loose {
					continue
				}
				exact++
				if i := slices.IndexFunc(legal, func(v volume) bool { return !passes(t, f.Claim, v, live) }); i >= 0 {
					t.Fatalf("a legal tree (%s) fails %+v of %+v", crashStyles[i].name, f.Claim, f)
				}
			}
		}
	})
	if t.Logf("%d of %d findings have an exact claim", exact, findings); exact*2 <= findings {
		t.Error("most findings should have one")
	}
}
