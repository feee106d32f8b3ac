package verifier

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/tree"
)

type owner struct{ uid, gid uint32 }

func (o owner) String() string { return fmt.Sprintf("%d:%d", o.uid, o.gid) }

type mode uint32

func (m mode) String() string { return fmt.Sprintf("%#o", uint32(m)) }

// A state is a value that only an ioctl shows.
type state uint64

func (s state) String() string { return fmt.Sprintf("%#x", uint64(s)) }

// An xattr is the value of an extended attribute, or of an item of the file system's states. The zero one is absent.
type xattr struct {
	value   string
	present bool
}

func (x xattr) String() string {
	if !x.present {
		return "absent"
	}
	return fmt.Sprintf("%.60q, of %d bytes", x.value, len(x.value))
}

// setAttributes adds to n's timelines those of a that have changed.
func (n *life) setAttributes(t int, a tree.Attributes) {
	setChanged(&n.modes, t, mode(a.Mode))
	if len(n.owners) == 0 {
		n.owners.set(t, owner{a.UID, a.GID})
	}
	setChanged(&n.owners, t, owner{a.UID, a.GID})
	setTexts(n.xattrs, t, a.Xattrs)
	setTexts(n.global, t, a.Global)
	for key := range a.States {
		if n.states[key] == nil {
			n.states[key] = &timeline[state]{}
		}
	}
	for key, values := range n.states {
		setChanged(values, t, state(a.States[key]))
	}
}

func setTexts(timelines map[string]*timeline[xattr], t int, texts map[string]string) {
	for key := range texts {
		if timelines[key] == nil {
			timelines[key] = &timeline[xattr]{}
		}
	}
	for key, values := range timelines {
		value, present := texts[key]
		setChanged(values, t, xattr{value, present})
	}
}

func setChanged[V comparable](l *timeline[V], t int, value V) {
	if l.at(t) != value {
		l.set(t, value)
	}
}

type attribute interface {
	comparable
	fmt.Stringer
	allowIn(c *Claim, key string)
}

func judgeAttribute[V attribute](j *judgement, n *life, name, what, label string, values timeline[V], found V) {
	held := values.lastHeld(j.Started, func(v V) bool { return v == found })
	if v, ok := broken(held, j.Done, j.syncs, n.attributeVows, values.changedBy(n.effectVows)); ok {
		code := AttributeTooOld
		if held == never {
			code = AttributeNeverHeld
		}
		j.report(v.finding(code, name, label+" "+values.at(max(v.floor, n.born)).String(), label+" "+found.String()).of(what).
			claiming(j.about(n, name, attributeClaim(j, n, label, values))))
	}
}

// judgeAttributes judges mode, owner, link target, each extended attribute and each state on its own.
func (j *judgement) judgeAttributes(n *life, got *tree.Inode, name string) {
	judgeAttribute(j, n, name, "the mode", "mode", n.modes, mode(got.Mode))
	judgeAttribute(j, n, name, "the owner", "owner", n.owners, owner{got.UID, got.GID})
	for _, key := range tree.KeysOfBoth(got.Xattrs, n.xattrs) {
		var values timeline[xattr]
		if known := n.xattrs[key]; known != nil {
			values = *known
		}
		value, present := got.Xattrs[key]
		judgeAttribute(j, n, name, "an extended attribute", key, values, xattr{value, present})
	}
	j.judgeStates(n, got, name)
	j.judgeGlobal(n, got)
	if got.Target == n.target {
		return
	}
	v, ok := broken(n.born-1, j.Done, j.syncs)
	if parent, durable := broken(n.born-1, j.Done, n.links[0].places[0].value.dir.entryVows); !ok && durable {
		v, ok = parent.under(specs.Promise{Level: specs.Convention, Source: "xfstests generic/348 expects the target after an fsync of the link's directory"}), true
	}
	if rule, whole := j.rules[specs.WholeSymlinks]; !ok && whole {
		v, ok = vow{Promise: rule}, true
	}
	if ok {
		j.report(v.finding(SymlinkTargetWrong, name, fmt.Sprintf("%q", n.target), fmt.Sprintf("%q", got.Target)).
			claiming(j.about(n, name, &Claim{Aspect: OfTarget, Values: []string{n.target}})))
	}
}

// judgeStates holds states to what holds for the mode: xfstests generic/507 expects inode flags to outlast an fsync.
func (j *judgement) judgeStates(n *life, got *tree.Inode, name string) {
	for _, key := range tree.KeysOfBoth(got.States, n.states) {
		var values timeline[state]
		if known := n.states[key]; known != nil {
			values = *known
		}
		judgeAttribute(j, n, name, "the value of the "+key, key, values, state(got.States[key]))
	}
}

// judgeGlobal judges each item of the whole file system's states. No fsync covers them, not even the root's.
func (j *judgement) judgeGlobal(root *life, got *tree.Inode) {
	if len(j.tree.Faults) > 0 {
		return // they may not have been read, which is a finding of its own
	}
	for _, key := range tree.KeysOfBoth(got.Global, root.global) {
		values := *cmp.Or(root.global[key], &timeline[xattr]{})
		value, present := got.Global[key]
		found := xattr{value, present}
		held := values.lastHeld(j.Started, func(v xattr) bool { return v == found })
		v, wrong := broken(held, j.Done, j.syncs, values.changedBy(root.effectVows))
		if !wrong {
			continue
		}
		code := GlobalStateTooOld
		if held == never {
			code = GlobalStateNeverHeld
		}
		j.report(v.finding(code, ".", key+" "+values.at(v.floor).String(), key+" "+found.String()).of(specs.GlobalStateOf(key)))
	}
}

// onTheWay returns the sizes that a file may show from when it has s until it has next, which is left out.
func (j *judgement) onTheWay(s, next size) tree.Range {
	r := tree.Range{Start: s.bytes, End: min(s.bytes, forever-1) + 1}
	if next.gradual {
		r.End = max(r.End, next.bytes)
	}
	if j.repairTruncates() && next.bytes < s.bytes {
		r.Start = next.bytes + 1
	}
	return r
}

// judgeSize returns how much of the file is left to judge: what lies past a wrong size is no finding of its own.
func (j *judgement) judgeSize(n *life, got *tree.Inode, name string) int64 {
	next := size{bytes: forever} // the version after the one being tried
	held := n.sizes.lastHeld(j.Started, func(s size) bool {
		r := j.onTheWay(s, next)
		next = s
		return s.bytes == got.Size || r.Start <= got.Size && got.Size < r.End
	})
	held = n.heldOnDisk(held)
	v, ok := broken(held, j.Done, j.syncs, n.dataVows)
	if cut, undone := broken(held, j.Done, n.shrinkVows); !ok && undone && got.Size > n.sizes.at(cut.made).bytes {
		v, ok = cut, true
	}
	want := n.sizes.at(max(v.floor, n.born)).bytes
	if !ok {
		v, want = j.shortestAllowed(n)
		ok = got.Size < want
	}
	if !ok {
		return got.Size
	}
	claim := j.about(n, name, &Claim{Aspect: OfSize, Sizes: j.allowedSizes(n)})
	switch expected, found := fmt.Sprint("size ", want), fmt.Sprint("size ", got.Size); {
	case got.Size < want:
		j.report(v.finding(FileTooShort, name, expected, found).claiming(claim))
	case held == never:
		j.report(v.finding(AttributeNeverHeld, name, expected, found).of("the size").claiming(claim))
	default:
		j.report(v.finding(AttributeTooOld, name, expected, found).of("the size").claiming(claim))
	}
	return min(got.Size, want)
}

// shortestAllowed returns the size that holds all data promised by range, as far as no truncation has cut it since.
func (j *judgement) shortestAllowed(n *life) (by vow, shortest int64) {
	sizes, least := n.sizes.upTo(j.Started), int64(forever)
	for _, r := range slices.Backward(n.reaches) {
		if r.made > j.Done {
			continue
		}
		for ; len(sizes) > 0 && sizes[len(sizes)-1].since > r.made; sizes = sizes[:len(sizes)-1] {
			least = min(least, sizes[len(sizes)-1].value.bytes)
		}
		if end := min(r.end, least); end > shortest {
			by, shortest = r.vow, end
		}
	}
	return by, shortest
}

// judgeReserved requires the space past the end that has been reserved ever since some allowed time. More is no harm.
func (j *judgement) judgeReserved(n *life, got *tree.Inode, name string) {
	held := n.reserved.lastHeld(j.Started, func(want []tree.Range) bool {
		return !slices.ContainsFunc(want, func(r tree.Range) bool { return !reserves(got, r) })
	})
	if v, ok := broken(held, j.Done, j.syncs, n.reservedVows); ok {
		j.layoutFindings = append(j.layoutFindings, v.finding(ReservedSpaceGone, name,
			fmt.Sprint("reserved ranges ", n.reserved.at(v.floor)), fmt.Sprint("reserved ranges ", got.Reserved)).claiming(j.about(n, name, j.reservedClaim(n, got))))
	}
}

// reserves says whether all of r lies within the file or within its reserved ranges.
func reserves(n *tree.Inode, r tree.Range) bool {
	from := max(r.Start, (n.Size+tree.BlockSize-1)/tree.BlockSize*tree.BlockSize)
	for _, have := range n.Reserved {
		if have.Start <= from {
			from = max(from, have.End)
		}
	}
	return from >= r.End
}
