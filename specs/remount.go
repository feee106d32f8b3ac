package specs

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/powercut/powercut/workload"
)

// modal has the fields of a Profile that a mode can change, as they are with none.
type modal struct {
	promises  map[Rule]Promise
	steps     []Step
	plainData bool
	void      []*regexp.Regexp
}

// selectModes applies the modes that the profile's options select, in place of any earlier ones.
func (p *Profile) selectModes() {
	p.Promises, p.Steps, p.PlainData = maps.Clone(p.modeless.promises), p.modeless.steps, p.modeless.plainData
	p.Check.Void, p.SkipsReplay = slices.Clip(p.modeless.void), false
	mount, recovery := mountOptions(p.MountOptions), mountOptions(p.RecoverOptions)
	for _, mode := range p.modes {
		if anyInForce(mode.Mount, mount) || anyInForce(mode.Recover, recovery) || anyInForce(mode.Mkfs, p.features) {
			p.apply(mode)
		}
	}
}

// With returns the profile after a remount with some options. Each replaces an earlier one that sets the same
// thing, and holds for the recovery too. The modes, and so the promises, are those of the resulting options.
func (p *Profile) With(options string) *Profile {
	mount := slices.DeleteFunc(mountOptions(p.MountOptions), func(item string) bool { return sets(options, item) })
	next := *p
	next.MountOptions = strings.Join(append(mount, mountOptions(options)...), ",")
	next.RecoverOptions = strings.Join(mountOptions(next.MountOptions, p.recoverOnly), ",")
	next.selectModes()
	return &next
}

// sets reports whether one of some options sets the same thing as an item.
func sets(options, item string) bool {
	return slices.ContainsFunc(mountOptions(options), func(own string) bool { return setting(own) == setting(item) })
}

// Switches returns the options that a generated remount or reconfigure may have. It leaves out those that would
// undo one of a profile's own.
func (s *Spec) Switches(verb workload.Verb, p *Profile) []string {
	return slices.DeleteFunc(slices.Clone(s.doc.switches()[verb]), func(options string) bool {
		return slices.ContainsFunc(mountOptions(options), func(item string) bool { return sets(p.MountOptions, item) })
	})
}

func (d *document) switches() map[workload.Verb][]string {
	return map[workload.Verb][]string{workload.Remount: d.RemountOptions, workload.Reconfigure: d.ReconfigureOptions}
}

func (d *document) validateSwitches() error {
	switches := d.switches()
	for _, verb := range slices.Sorted(maps.Keys(switches)) {
		for _, options := range switches[verb] {
			if err := workload.CheckOptions(options); err != nil {
				return fmt.Errorf("%s_options: %w", verb, err)
			}
		}
	}
	return nil
}
