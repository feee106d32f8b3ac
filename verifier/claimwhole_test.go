package verifier_test

import (
	"maps"
	"path"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/verifier"
)

func passesAll(t *rapid.T, claims []*verifier.Claim, v, live volume) bool {
	return !slices.ContainsFunc(claims, func(c *verifier.Claim) bool { return !passes(t, c, v, live) })
}

// damaged returns, by what was done to them, copies of a volume that differ from it at one path.
func damaged(v volume, name string) map[string]volume {
	dir, id := v.lookup(path.Dir(name)), v.lookup(name)
	if name == "." || id == "" {
		return nil
	}
	all := map[string]volume{}
	add := func(what string, change func(v volume, n *node)) {
		all[what] = v.clone()
		change(all[what], all[what][id])
	}
	add("mode", func(_ volume, n *node) { n.Mode ^= 0o010 })
	add("owner", func(_ volume, n *node) { n.UID = 77 })
	if v[id].Type != tree.Directory || len(v[id].entries) == 0 {
		add("gone", func(v volume, _ *node) { delete(v[dir].entries, path.Base(name)) })
	}
	if v[id].Type == tree.File {
		add("longer", func(_ volume, n *node) { n.resize(1 << 17) })
		add("empty", func(_ volume, n *node) { n.resize(0) })
		if len(v[id].data) > 0 {
			add("last byte", func(_ volume, n *node) {
				n.data = slices.Clone(n.data)
				n.data[len(n.data)-1] ^= 0xff
			})
		}
	}
	return all
}

// A legal tree is made wrong at one of a finding's paths, in a way that has nothing to do with the finding.
func TestWholeClaimsAcceptOnlyWhatTheOracleDoes(t *testing.T) {
	profiles := profilesFor(t, "ext4 btrfs f2fs f2fs:fsync_mode=nobarrier ext4:^has_journal")
	lines := rapid.SliceOfN(randomLine(), 4, 16)
	rejected := 0
	rapid.Check(t, func(t *rapid.T) {
		r := newTrial(t, append(prologue(), lines.Draw(t, "workload")...))
		profile := profiles[rapid.IntRange(0, len(profiles)-1).Draw(t, "profile")]
		oracle := r.oracle(profile)
		// Where a name may lead to anything, a program cannot tell a damaged file from another one.
		_, namesAreSafe := profile.Promises[specs.NoForeignNames]
		at, live := verifier.Moment{Done: len(r.ops), Started: len(r.ops)}, r.states[len(r.ops)]
		then := rapid.IntRange(0, len(r.ops)-1).Draw(t, "time of the wrong tree")
		var legal []volume
		crashed := []volume{dataLags(t, r, at), overwritesLead(t, r, at), commitAndLog(t, r, at)}
		for _, v := range slices.Concat(r.states, crashed) {
			if len(oracle.Judge(v.tree(), at)) == 0 {
				legal = append(legal, v)
			}
		}
		for _, f := range oracle.Judge(r.states[then].tree(), at) {
			if f.Claim == nil {
				continue
			}
			claims := f.Claim.Whole()
			for _, v := range legal {
				for _, c := range claims[1:] {
					if !passes(t, c, v, live) {
						t.Fatalf("a legal tree fails %+v, from %+v", c, f)
					}
				}
				if !namesAreSafe || ambiguous(claims) {
					continue
				}
				for _, name := range f.Claim.Paths {
					wrongs := damaged(v, name)
					for _, what := range slices.Sorted(maps.Keys(wrongs)) {
						objections := oracle.Judge(wrongs[what].tree(), at)
						if len(objections) == 0 {
							continue
						}
						if rejected++; passesAll(t, claims, wrongs[what], live) {
							t.Fatalf("%s, %s: passes %+v, against %+v", name, what, f, objections)
						}
					}
				}
			}
		}
	})
	if rejected == 0 {
		t.Error("no wrong tree was tried")
	}
}

// ambiguous says whether a path may lead to one of several files. Damage to one can make it look like another.
func ambiguous(claims []*verifier.Claim) bool {
	return slices.ContainsFunc(claims, func(c *verifier.Claim) bool { return len(c.Files) > 1 })
}

// Each case has a rename that no fsync covers. Every way to give its two paths to its files is tried.
func TestWholeClaimsAgreeWithTheOracleOnEveryNaming(t *testing.T) {
	const second = "write A/b 0 100;sync;"
	for _, rename := range []string{"rename a A/b", second + "rename a A/b", second + "exchange a A/b"} {
		rapid.Check(t, func(t *rapid.T) {
			r := newTrial(t, strings.Split("mkdir A;write a 0 5k;sync;"+rename, ";"))
			oracle, last := r.oracle(profileFor(t, "btrfs")), len(r.ops)
			at, before := verifier.Moment{Done: last, Started: last}, r.states[last-1]
			naming := func(label string) volume {
				v := before.clone()
				for _, name := range []string{"a", "A/b"} {
					entries := v[v.lookup(path.Dir(name))].entries
					id := rapid.SampledFrom([]tree.ID{"", before.lookup("a"), before.lookup("A/b")}).Draw(t, label+name)
					if entries[path.Base(name)] = id; id == "" {
						delete(entries, path.Base(name))
					}
				}
				return v
			}
			found, other := naming("found "), naming("other ")
			for _, f := range oracle.Judge(found.tree(), at) {
				if f.Claim == nil || f.Claim.Loose {
					continue
				}
				objections := oracle.Judge(other.tree(), at)
				if passesAll(t, f.Claim.Whole(), other, r.states[last]) != (len(objections) == 0) {
					t.Fatalf("%s: the claims of %+v disagree with the oracle, which says %+v", rename, f, objections)
				}
			}
		})
	}
}
