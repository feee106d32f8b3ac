package main

import (
	"fmt"
	"slices"

	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/workload"
)

// A plan says on which file system, and with which options, each workload of a run is tried.
type plan struct {
	// items has a workload once for each of its file systems, in the order of the verdicts.
	items []engine.Item
	// unused says, by an item's index, which lines of its header are ignored, and why.
	unused map[int][]string
	groups []*group
}

// A group is the items that share a file system and its options, and so a base image.
type group struct {
	target  target // its spec is nil for the items that have no file system
	indexes []int
}

// newPlan reads the workloads. Their headers give the options that flags does not. Every error is bad input.
func newPlan(flags *target, paths []string) (*plan, error) {
	set, err := flags.loadSpecs()
	if err != nil {
		return nil, err
	}
	if flags.fs != "" {
		// A mistake in the flags is reported once, and not for each workload.
		if err := flags.choose(set, flags.fs); err != nil {
			return nil, err
		}
	}
	p := &plan{unused: map[int][]string{}}
	for _, it := range engine.List(paths) {
		names := it.Header.FS
		if flags.fs != "" || len(names) == 0 {
			names = []string{flags.fs}
		}
		for _, fs := range names {
			p.add(it, *flags, set, fs)
		}
	}
	return p, engine.Faults(p.items)
}

// add plans an item on one file system. t starts as a copy of the flags.
func (p *plan) add(it engine.Item, t target, set *specs.Set, fs string) {
	index := len(p.items)
	if it.Err == nil {
		var err error
		p.unused[index], err = t.applyHeader(it.Header, set, fs)
		if err != nil {
			it.Err = &workload.Error{File: it.Name, Cause: err}
		} else {
			it = it.Read(t.spec.Ioctls())
		}
	}
	if it.Err == nil {
		it.Err = t.Profile.CheckLayout(it.Workload)
	}
	p.items = append(p.items, it)
	alike := func(g *group) bool { return g.target.spec == t.spec && g.target.recipe == t.recipe }
	at := slices.IndexFunc(p.groups, alike)
	if at < 0 {
		at, p.groups = len(p.groups), append(p.groups, &group{target: t})
	}
	p.groups[at].indexes = append(p.groups[at].indexes, index)
}

// applyHeader chooses a file system, and takes from the header each option that no flag gives.
// It returns a note for each option that it ignores.
func (t *target) applyHeader(h workload.Header, set *specs.Set, fs string) (unused []string, err error) {
	if fs == "" {
		return nil, fmt.Errorf(`%w: --fs is missing, and it has no line such as "# fs: ext4"`, engine.ErrNoFileSystem)
	}
	spec, err := set.Get(fs)
	if err != nil {
		return nil, fmt.Errorf(`%w: its "# fs:" line has an %w; add --fs or --specs`, engine.ErrNoFileSystem, err)
	}
	meant := spec.OptionsFrom(h)
	for _, line := range []struct {
		key, flag, asked, meant string
		used                    *string
	}{
		{"mkfs", "mkfs-opts", h.Mkfs, meant.Mkfs, &t.recipe.MkfsOpts},
		{"mount", "mount-opts", h.Mount, meant.Mount, &t.recipe.MountOpts},
		{"disks", "disks", h.Disks, meant.Disks, &t.recipe.Disks},
	} {
		why := ""
		switch {
		case line.asked == *line.used || line.asked == "":
			continue
		case t.flags.Changed(line.flag):
			why = "--" + line.flag + " is given"
		case line.meant == "":
			why = "it is for another file system"
		case line.key != "mount" && t.recipe.Image != "":
			why = "--image is given"
		default:
			*line.used = line.meant
			continue
		}
		unused = append(unused, fmt.Sprintf(`"# %s: %s" is not used, since %s`, line.key, line.asked, why))
	}
	return unused, t.choose(set, fs)
}

// fileSystems lists those that the plan has, each once.
func (p *plan) fileSystems() (names []string) {
	for _, g := range p.groups {
		if g.target.spec != nil && !slices.Contains(names, g.target.Profile.Name) {
			names = append(names, g.target.Profile.Name)
		}
	}
	return names
}

// checkRunnable refuses a plan in which no workload has a file system.
func (p *plan) checkRunnable() error {
	if len(p.fileSystems()) > 0 {
		return nil
	}
	return fmt.Errorf("no workload names a known file system; the first is %w", p.items[0].Err)
}
