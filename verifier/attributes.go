package verifier

import (
	"cmp"
	"fmt"
	"syscall"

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

// An xattr is the value of an extended attribute, or of an item of the file system's states. Its zero value is absent.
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
func (n *inodeHistory) setAttributes(t int, a tree.Attributes) {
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

// attributeCode takes the last time at which an attribute had the wrong value that was found.
func attributeCode(held int) Code {
	if held == never {
		return AttributeNeverHeld
	}
	return AttributeTooOld
}

// judgeAttribute judges one attribute of the inode at the path name. subject names it in the title, and label
// beside its values. values may be nil, for an attribute that the inode has never had.
func judgeAttribute[V attribute](j *judgement, n *inodeHistory, name, subject, label string,
	values *timeline[V], found V) {
	history := *cmp.Or(values, &timeline[V]{})
	held := history.lastHeld(j.Started, func(v V) bool { return v == found })
	p, wrong := broken(held, j.Done, j.syncs, n.attributePromises, history.changedBy(n.effectPromises))
	if !wrong {
		return
	}
	want := history.at(max(p.floor, n.created))
	f := p.finding(attributeCode(held), name, label+" "+want.String(), label+" "+found.String())
	f.Subject = subject
	j.report(f, j.about(n, name, attributeClaim(j, n, label, history)))
}

// judgeAttributes judges each attribute but the size on its own.
func (j *judgement) judgeAttributes(n *inodeHistory, got *tree.Inode, name string) {
	if got.Type == tree.Special && !j.judgeSpecial(n, got, name) {
		return
	}
	judgeAttribute(j, n, name, "the mode", "mode", &n.modes, mode(got.Mode))
	judgeAttribute(j, n, name, "the owner", "owner", &n.owners, owner{got.UID, got.GID})
	for _, key := range tree.KeysOfBoth(got.Xattrs, n.xattrs) {
		value, present := got.Xattrs[key]
		judgeAttribute(j, n, name, "an extended attribute", key, n.xattrs[key], xattr{value, present})
	}
	// The promises for the mode cover states too: xfstests generic/507 expects inode flags to outlast an fsync.
	for _, key := range tree.KeysOfBoth(got.States, n.states) {
		judgeAttribute(j, n, name, "the value of the "+key, key, n.states[key], state(got.States[key]))
	}
	j.judgeGlobal(n, got)
	j.judgeTarget(n, got, name)
}

// judgeSpecial says whether a FIFO, a socket or a device node has the type and the device number that it was
// created with, and reports it if not. Neither can change, so no promise is needed. No Claim can ask for them.
func (j *judgement) judgeSpecial(n *inodeHistory, got *tree.Inode, name string) bool {
	p, _ := broken(never, j.Done, j.syncs, n.attributePromises)
	want := n.modes.at(max(p.floor, n.created))
	var f Finding
	switch {
	case uint32(want)&syscall.S_IFMT != got.Mode&syscall.S_IFMT:
		f = p.finding(AttributeNeverHeld, name, "mode "+want.String(), "mode "+mode(got.Mode).String())
		f.Subject = "the mode"
	case n.rdev != got.Rdev:
		const label = "device number "
		f = p.finding(AttributeNeverHeld, name, label+tree.DeviceNumber(n.rdev), label+tree.DeviceNumber(got.Rdev))
		f.Subject = "the device number"
	default:
		return true
	}
	j.report(f, nil)
	return false
}

// judgeTarget requires a symbolic link's target after a sync, after an fsync of
// the directory that it was made in, and always under the rule WholeSymlinks.
func (j *judgement) judgeTarget(n *inodeHistory, got *tree.Inode, name string) {
	if got.Target == n.target {
		return
	}
	bySync, synced := broken(n.created-1, j.Done, j.syncs)
	byDirectory, directorySynced := broken(n.created-1, j.Done, n.links[0].places[0].value.dir.entryPromises)
	rule, whole := j.rules[specs.WholeSymlinks]
	var p promise
	switch {
	case synced:
		p = bySync
	case directorySynced:
		const source = "xfstests generic/348 expects the target after an fsync of the link's directory"
		p = byDirectory.under(specs.Promise{Level: specs.Convention, Source: source})
	case whole:
		p = promise{Promise: rule}
	default:
		return
	}
	f := p.finding(SymlinkTargetWrong, name, fmt.Sprintf("%q", n.target), fmt.Sprintf("%q", got.Target))
	j.report(f, j.about(n, name, &Claim{Aspect: OfTarget, Values: []string{n.target}}))
}

// judgeGlobal judges each item of the whole file system's states. No fsync covers them, not even the root's.
func (j *judgement) judgeGlobal(root *inodeHistory, got *tree.Inode) {
	if len(j.tree.Faults) > 0 {
		return // they may not have been read, which is a finding of its own
	}
	for _, key := range tree.KeysOfBoth(got.Global, root.global) {
		values := *cmp.Or(root.global[key], &timeline[xattr]{})
		value, present := got.Global[key]
		found := xattr{value, present}
		held := values.lastHeld(j.Started, func(v xattr) bool { return v == found })
		p, wrong := broken(held, j.Done, j.syncs, values.changedBy(root.effectPromises))
		if !wrong {
			continue
		}
		f := p.finding(GlobalStateTooOld, ".", key+" "+values.at(p.floor).String(), key+" "+found.String())
		f.Subject = specs.GlobalStateOf(key)
		if held == never {
			f.Code = GlobalStateNeverHeld
		}
		j.report(f, nil)
	}
}
