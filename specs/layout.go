package specs

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/powercut/powercut/workload"
)

// MaxDisks is the most that a layout has.
const MaxDisks = 4

// GuestDisk returns the name of a disk, counted from 1, in a guest that has several. It is the same
// for a recording and for a recovery, so a file system may store it.
func GuestDisk(number int) string { return "/dev/disk" + strconv.Itoa(number) }

// Layout is how a file system lies on several disks. The zero value is one disk.
type Layout struct {
	Name string
	// Roles says what each disk is for.
	Roles []string
	// Redundant says that the file system survives the loss of any one disk.
	Redundant bool
	// Missing, unless it is 0, is the disk that every recovery has to do without, counted from 1.
	Missing int

	// Prepare is a program that runs before mkfs, and Scan one that runs before each mount. Either may be empty.
	Prepare, Scan []string
	// Mount has the mount options that name the disks. A remount does not repeat them.
	Mount []string
	// Degraded has the further options of a mount that lacks a disk.
	Degraded []string
	// Xfstests is the line with which a test asks for such disks, if dm-flakey covers them there.
	Xfstests string
}

// Whole returns l with no disk missing, as a workload has it.
func (l Layout) Whole() Layout {
	l.Missing = 0
	return l
}

// FirstPresent returns the number of the disk that is mounted and checked.
func (l Layout) FirstPresent() int {
	if l.Missing == 1 {
		return 2
	}
	return 1
}

// Allows says whether a workload on these disks may have a verb.
func (l Layout) Allows(verb workload.Verb) bool { return l.refusal(verb) == "" }

// refusal says why a verb cannot be judged on these disks, or is empty.
func (l Layout) refusal(verb workload.Verb) string {
	switch {
	case verb == workload.Crash && l.Missing > 0:
		return "a crash line can leave one disk out of date, and nothing is promised if the other then goes missing"
	case verb == workload.Fail && l.Redundant:
		return "a fail line can leave one of two copies bad, which is no bug but cannot be told from one"
	}
	return ""
}

// WithOptions adds to a list of mount options those that the disks need.
func (l Layout) WithOptions(options string) string {
	own := l.Mount
	if len(own) == 0 && l.Missing == 0 {
		return options
	}
	if l.Missing > 0 {
		namesMissing := func(option string) bool { return strings.HasSuffix(option, GuestDisk(l.Missing)) }
		own = append(slices.DeleteFunc(slices.Clone(own), namesMissing), l.Degraded...)
	}
	return strings.Join(slices.Concat(mountOptions(options), own), ",")
}

// DiskCount returns how many disks the file system has. Each is of DiskSize.
func (p *Profile) DiskCount() int { return max(len(p.Layout.Roles), 1) }

// Formatting returns the programs that make the file system, in order. The last is Mkfs.
func (p *Profile) Formatting() []Command {
	if len(p.Layout.Prepare) == 0 {
		return []Command{p.Mkfs}
	}
	return []Command{{Args: p.Layout.Prepare, Env: p.Mkfs.Env, Clean: []int{0}}, p.Mkfs}
}

// CheckLayout refuses a workload that needs a command which only other layouts have, or that cannot be judged
// on this one.
func (p *Profile) CheckLayout(w *workload.Workload) error {
	for _, op := range w.Ops {
		if why := p.Layout.refusal(op.Verb); why != "" {
			return &workload.Error{File: w.Name, Line: op.Line, Cause: errors.New(why)}
		}
		if op.MayFail || op.Call == nil || op.Call.Program == nil {
			continue
		}
		name := string(op.Call.Words()[0])
		if layouts, unavailable := p.elsewhere[name]; unavailable {
			cause := fmt.Errorf(`%s needs other disks: add --disks %s, or the line "# disks: %[2]s"`, name, layouts[0])
			return &workload.Error{File: w.Name, Line: op.Line, Cause: cause}
		}
	}
	return nil
}

// layoutTable is a [[layout]].
type layoutTable struct {
	Name       string        `toml:"name"`
	Disks      []string      `toml:"disks"`
	Prepare    []string      `toml:"prepare"`
	Mkfs       string        `toml:"mkfs"`
	Scan       []string      `toml:"scan"`
	Mount      string        `toml:"mount"`
	Check      []string      `toml:"check"`
	Without    []string      `toml:"without"`
	PlainData  *bool         `toml:"plain_data"`
	VoidsCheck []pattern     `toml:"voids_check"`
	Fuzz       bool          `toml:"fuzz"`
	Xfstests   string        `toml:"xfstests"`
	Missing    *missingTable `toml:"missing"`
}

// missingTable says that a layout keeps all its promises with any one disk missing.
type missingTable struct {
	Mount   string    `toml:"mount"`
	Without []string  `toml:"without"`
	Noise   []pattern `toml:"noise"`
	Source  string    `toml:"source"`
}

// layoutNames is the key "layouts", which keeps a table to some of them. With no names, the table holds for all.
type layoutNames []string

func (n layoutNames) admit(l Layout) bool { return len(n) == 0 || slices.Contains(n, l.Name) }

// validate passes any name if there are no layouts, since an heir may have dropped them all.
func (n layoutNames) validate(d *document) error {
	for _, name := range n {
		if len(d.Layouts) > 0 && d.layout(name) == nil {
			return fmt.Errorf("layouts: there is no [[layout]] called %q", name)
		}
	}
	return nil
}

func (d *document) layout(name string) *layoutTable {
	if i := slices.IndexFunc(d.Layouts, func(l layoutTable) bool { return l.Name == name }); i >= 0 {
		return &d.Layouts[i]
	}
	return nil
}

// A chosenLayout is what Options.Disks selects. Its table is zero for one disk.
type chosenLayout struct {
	layoutTable
	missing int
}

// chooseLayout reads "NAME" or "NAME,missing=N".
func (s *Spec) chooseLayout(text string) (c chosenLayout, err error) {
	words := strings.Fields(strings.ToLower(strings.ReplaceAll(text, ",", " ")))
	if len(words) == 0 {
		return c, nil
	}
	table := s.doc.layout(words[0])
	if table == nil {
		return c, fmt.Errorf("%s has no such layout; %s", s.name, s.doc.listLayouts())
	}
	// This is no fault of the spec as a whole, which may have inherited the layout and replaced a program.
	for _, run := range [][]string{table.Prepare, table.Scan} {
		if len(run) > 0 && !s.doc.brings(run[0]) {
			return c, fmt.Errorf("the guest has no program %q; add a [[program]] for it to the spec", run[0])
		}
	}
	c.layoutTable = *table
	if len(words) == 1 {
		return c, nil
	}
	number, isMissing := strings.CutPrefix(words[1], "missing=")
	c.missing, err = strconv.Atoi(number)
	switch {
	case len(words) > 2 || !isMissing:
		return c, errors.New("only missing=N can follow the layout's name")
	case table.Missing == nil:
		return c, fmt.Errorf("the spec does not say that %s survives the loss of a disk", table.Name)
	case err != nil || c.missing < 1 || c.missing > len(table.Disks):
		return c, fmt.Errorf("the missing disk must be from 1 to %d", len(table.Disks))
	}
	return c, nil
}

func (d *document) listLayouts() string {
	var names []string
	for _, l := range d.Layouts {
		names = append(names, l.Name)
	}
	if len(names) == 0 {
		return "its spec has only one disk"
	}
	return "it has " + strings.Join(names, ", ")
}

func (c chosenLayout) resolve() Layout {
	l := Layout{Name: c.Name, Roles: slices.Clone(c.Disks), Missing: c.missing, Prepare: slices.Clone(c.Prepare),
		Scan: slices.Clone(c.Scan), Mount: mountOptions(c.Mount), Xfstests: c.Xfstests, Redundant: c.Missing != nil}
	if c.missing > 0 {
		l.Degraded = mountOptions(c.Missing.Mount)
	}
	return l
}

// mkfs returns the spec's table without the arguments that the layout drops.
func (c chosenLayout) mkfs(own mkfsTable) *mkfsTable {
	own.Args = without(own.Args, c.Without)
	return &own
}

// checker returns a checker as it is run on these disks.
func (c chosenLayout) checker(command Command) Command {
	if len(command.Args) == 0 {
		return command
	}
	command.Args = without(command.Args, c.Without)
	command.Void = append(command.Void, regexps(c.VoidsCheck)...)
	if c.missing > 0 {
		command.Args = without(command.Args, c.Missing.Without)
		command.Noise = append(command.Noise, regexps(c.Missing.Noise)...)
	}
	command.Args = slices.Insert(command.Args, slices.Index(command.Args, Device), c.Check...)
	return command
}

// without returns a copy of a program's arguments that lacks some runs of words, such as "-l agnum=0".
func without(args, runs []string) []string {
	args = slices.Clone(args)
	for _, run := range runs {
		words := strings.Fields(run)
		for i := 1; i+len(words) <= len(args); i++ {
			if slices.Equal(args[i:i+len(words)], words) {
				args = slices.Delete(args, i, i+len(words))
				break
			}
		}
	}
	return args
}

func (l layoutTable) validate(earlier []layoutTable, d *document) error {
	dropped := l.Without
	if l.Missing != nil {
		dropped = slices.Concat(dropped, l.Missing.Without)
	}
	switch {
	case !operationName.MatchString(l.Name):
		return fmt.Errorf("the layout's name %q is not a lower-case word", l.Name)
	case slices.ContainsFunc(earlier, func(e layoutTable) bool { return e.Name == l.Name }):
		return fmt.Errorf("there is already a layout called %s", l.Name)
	case len(l.Disks) < 2 || len(l.Disks) > MaxDisks || slices.ContainsFunc(l.Disks, blank):
		return fmt.Errorf("%s: disks must say what each of 2 to %d disks is for", l.Name, MaxDisks)
	case strings.Contains(strings.Join(dropped, " "), Device):
		return fmt.Errorf("%s: without cannot drop %s", l.Name, Device)
	case l.Missing != nil && blank(l.Missing.Source):
		return fmt.Errorf("%s: missing has no source; say where the file system promises to survive that", l.Name)
	}
	return d.Mkfs.validateOptions(l.Mkfs)
}

// brings says whether some other table puts a program into the guest.
func (d *document) brings(name string) bool {
	programs := slices.Concat(d.Check.command().program(), d.Repair.command().program(), d.helpers())
	if d.Mkfs != nil {
		programs = append(programs, d.Mkfs.command().program()...)
	}
	return slices.ContainsFunc(programs, func(p Program) bool { return p.Name == name })
}
