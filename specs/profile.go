package specs

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// Program is a program of the host that a profile runs.
type Program struct {
	Name    string
	Package string // the Debian package that has it, if the spec says
}

// Profile applies the user's options. The modes that they select apply in the
// order of the file. The result shares nothing that can change with the spec.
func (s *Spec) Profile(options Options) (*Profile, error) {
	d := s.doc
	mount := mountOptions(d.MountOptions, options.Mount)
	recovery := mountOptions(d.MountOptions, options.Mount, options.Recover)
	p := &Profile{
		Name:           s.name,
		Files:          maps.Clone(s.texts),
		Type:           d.Type,
		Modules:        slices.Clone(d.Modules),
		DiskSize:       d.DiskMiB << 20,
		Mkfs:           d.Mkfs.command(),
		Check:          d.Check.command(),
		Repair:         d.Repair.command(),
		Steps:          steps(d.Steps),
		MountOptions:   strings.Join(mount, ","),
		RecoverOptions: strings.Join(recovery, ","),
		PlainData:      d.PlainData,
		Errors:         regexps(d.Errors),
		Harmless:       regexps(d.Harmless),
		Promises: map[Rule]Promise{
			SyncKeepsAll:      {Bug, "sync(2): on Linux, sync returns once everything is written, as if every file were fsynced"},
			FsyncKeepsFile:    {Bug, "fsync(2): a file's data and metadata can be read back after a crash"},
			FsyncKeepsEntries: {Bug, "fsync(2): a directory's entries are made durable by an fsync of the directory"},
		},
	}
	if d.ForgetDevice != nil {
		p.ForgetDevice = &ControlCall{d.ForgetDevice.Device, d.ForgetDevice.Request, int(d.ForgetDevice.Size)}
	}
	for _, promise := range d.Promises {
		p.Promises[Rule(promise.Rule)] = Promise{Level(promise.Level), promise.Source}
	}
	for _, state := range d.States {
		p.States = append(p.States, state.resolve(s.ioctls))
	}
	args, features, err := d.Mkfs.withOptions(options.Mkfs)
	if err != nil {
		return nil, fmt.Errorf("mkfs options %q: %w", options.Mkfs, err)
	}
	p.Mkfs.Args, p.features = args, features
	for _, mode := range d.Modes {
		if anyInForce(mode.Mount, mount) || anyInForce(mode.Recover, recovery) || anyInForce(mode.Mkfs, features) {
			p.apply(mode)
		}
	}
	return p, nil
}

func (p *Profile) apply(mode modeTable) {
	for _, rule := range mode.Grant {
		p.Promises[Rule(rule)] = Promise{Level(mode.Level), mode.Source}
	}
	for _, rule := range mode.Withdraw {
		delete(p.Promises, Rule(rule))
	}
	if mode.Steps != nil {
		p.Steps = steps(mode.Steps)
	}
	if mode.PlainData != nil {
		p.PlainData = *mode.PlainData
	}
	p.Check.Excused = append(p.Check.Excused, regexps(mode.Excused)...)
	p.SkipsReplay = p.SkipsReplay || mode.SkipsReplay
}

// Programs lists the programs of Mkfs, Check and Repair, each once.
func (p *Profile) Programs() []Program {
	var programs []Program
	for _, c := range []Command{p.Mkfs, p.Check, p.Repair} {
		if len(c.Args) > 0 && !slices.ContainsFunc(programs, func(seen Program) bool { return seen.Name == c.Args[0] }) {
			programs = append(programs, Program{c.Args[0], c.Package})
		}
	}
	return programs
}

// command is the zero Command for a table that is left out.
func (c *commandTable) command() Command {
	if c == nil {
		return Command{}
	}
	var inode *regexp.Regexp
	if c.Inode != "" {
		inode = c.Inode.compile()
	}
	code := func(n uint8) int { return int(n) }
	return Command{
		Args:        slices.Clone(c.Args),
		Env:         slices.Clone(c.Env),
		Package:     c.Package,
		Clean:       convert(c.cleanCodes(), code),
		ToolFailure: convert(c.ToolFailure, code),
		Damage:      regexps(c.Damage),
		Noise:       regexps(c.Noise),
		Excused:     regexps(c.Excused),
		Inode:       inode,
	}
}

func (c *commandTable) cleanCodes() []uint8 {
	if len(c.Clean) == 0 {
		return []uint8{0}
	}
	return c.Clean
}

func steps(names []stepName) []Step {
	return convert(names, func(n stepName) Step { return Step(n) })
}

func regexps(patterns []pattern) []*regexp.Regexp {
	return convert(patterns, pattern.compile)
}

func convert[From uint8 | stepName | pattern, To int | Step | *regexp.Regexp](from []From, f func(From) To) []To {
	var to []To
	for _, item := range from {
		to = append(to, f(item))
	}
	return to
}
