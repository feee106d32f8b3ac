package specs

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/powercut/powercut/specs/syzlang"
)

const maxDiskMiB = 1 << 20

// fault is what is wrong with a document that decodes.
type fault struct {
	cause error
	// reached reports whether a document decoded from the start of the file has got to the place.
	reached func(*document) bool
}

func (d *document) validate(ioctls *syzlang.Description) *fault {
	top := func(*document) bool { return true }
	faults := []fault{
		{require(d.Version != 0, "version = 1 is missing"), top},
		{require(d.Type != "", "type is missing: the name that mount -t takes"), top},
		{
			require(d.DiskMiB >= 1 && d.DiskMiB <= maxDiskMiB, fmt.Sprintf("disk_mib must be from 1 to %d", maxDiskMiB)),
			func(p *document) bool { return p.DiskMiB != 0 },
		},
		{d.Mkfs.validate(), func(p *document) bool { return p.Mkfs != nil }},
		{d.Check.validate("check"), func(p *document) bool { return p.Check != nil }},
		{d.Repair.validate("repair"), func(p *document) bool { return p.Repair != nil }},
		{d.validateSteps(d.Steps), func(p *document) bool { return p.Steps != nil }},
		{d.ForgetDevice.validate(), func(p *document) bool { return p.ForgetDevice != nil }},
	}
	for i, promise := range d.Promises {
		faults = append(faults, fault{promise.validate(d.Promises[:i]), func(p *document) bool { return len(p.Promises) > i }})
	}
	for i, mode := range d.Modes {
		faults = append(faults, fault{mode.validate(d), func(p *document) bool { return len(p.Modes) > i }})
	}
	for i, ioctl := range d.Ioctls {
		faults = append(faults, fault{ioctl.validate(d.Ioctls[:i], ioctls), func(p *document) bool { return len(p.Ioctls) > i }})
	}
	for i, op := range d.Operations {
		faults = append(faults, fault{op.validate(d.Operations[:i], ioctls), func(p *document) bool { return len(p.Operations) > i }})
	}
	for i, state := range d.States {
		faults = append(faults, fault{state.validate(d.States[:i], ioctls), func(p *document) bool { return len(p.States) > i }})
	}
	for i, variant := range d.Variants {
		faults = append(faults, fault{variant.validate(d.Mkfs), func(p *document) bool { return len(p.Variants) > i }})
	}
	for _, f := range faults {
		if f.cause != nil {
			return &f
		}
	}
	return nil
}

func require(ok bool, otherwise string) error {
	if !ok {
		return errors.New(otherwise)
	}
	return nil
}

func blank(text string) bool { return strings.TrimSpace(text) == "" }

func (m *mkfsTable) validate() error {
	if m == nil {
		return errors.New("the [mkfs] table is missing")
	}
	for _, flag := range m.Lists {
		if len(flag) < 2 || flag[0] != '-' {
			return fmt.Errorf("mkfs.lists: %q is not an option such as -O", flag)
		}
	}
	return m.commandTable.validate("mkfs")
}

func (c *commandTable) validate(table string) error {
	if c == nil {
		return nil
	}
	switch {
	case len(c.Args) == 0 || blank(c.Args[0]):
		return fmt.Errorf("%s.args must start with a program", table)
	case slices.Index(c.Args, Device) < 1:
		return fmt.Errorf("%s.args must have %q as an argument", table, Device)
	case c.Inode != "" && c.Inode.compile().NumSubexp() != 1:
		return fmt.Errorf("%s.inode must have exactly one capturing group", table)
	}
	for _, variable := range c.Env {
		if strings.Index(variable, "=") < 1 {
			return fmt.Errorf("%s.env: %q is not NAME=value", table, variable)
		}
	}
	for _, code := range c.ToolFailure {
		if slices.Contains(c.cleanCodes(), code) {
			return fmt.Errorf("%s: exit code %d is both clean and a tool_failure", table, code)
		}
	}
	return nil
}

func (c *controlTable) validate() error {
	return require(c == nil || c.Device != "" && c.Request != 0, "forget_device needs a device and a request")
}

func (d *document) validateSteps(steps []stepName) error {
	switch {
	case !slices.Contains(steps, stepName(Mount)):
		return errors.New(`steps must include "mount"`)
	case slices.Contains(steps, stepName(Check)) && d.Check == nil:
		return errors.New(`steps include "check", but the [check] table is missing`)
	case slices.Contains(steps, stepName(Repair)) && d.Repair == nil:
		return errors.New(`steps include "repair", but the [repair] table is missing`)
	}
	return nil
}

func (p promiseTable) validate(earlier []promiseTable) error {
	switch {
	case p.Rule == "":
		return errors.New("the promise has no rule")
	case p.Level == "":
		return fmt.Errorf("the promise %s has no level", p.Rule)
	case blank(p.Source):
		return fmt.Errorf("the promise %s has no source; say where the file system makes it", p.Rule)
	case slices.ContainsFunc(earlier, func(e promiseTable) bool { return e.Rule == p.Rule }):
		return fmt.Errorf("the promise %s is made twice", p.Rule)
	}
	return nil
}

func (m modeTable) validate(d *document) error {
	switch {
	case len(m.Mount)+len(m.Recover)+len(m.Mkfs) == 0:
		return errors.New("nothing selects the mode; give it mount, recover or mkfs")
	case len(m.Mkfs) > 0 && (d.Mkfs == nil || len(d.Mkfs.Lists) == 0):
		return errors.New("the mode is selected by an mkfs feature, but mkfs.lists names no option that takes features")
	case blank(m.Source):
		return errors.New("the mode has no source; say where its effect is stated")
	case len(m.Grant) > 0 && m.Level == "":
		return errors.New("the mode grants rules but has no level")
	case m.Steps != nil:
		return d.validateSteps(m.Steps)
	}
	return nil
}
