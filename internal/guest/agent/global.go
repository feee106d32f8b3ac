package agent

import (
	"regexp"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/validfinder"
	"github.com/powercut/powercut/workload"
)

// readGlobal returns the states of the whole file system.
func (a *agent) readGlobal() (map[string]string, error) {
	items := map[string]string{}
	for _, s := range a.mounted.Global {
		if err := a.readGlobalState(s, items); err != nil {
			return nil, err
		}
	}
	a.global = items
	return items, nil
}

func (a *agent) readGlobalState(s specs.GlobalState, items map[string]string) error {
	call := "reading the " + s.Name
	if s.If != nil {
		if answer, err := ask(s.If, call); answer == "" {
			return err
		}
	}
	if s.Query != nil {
		answer, err := ask(s.Query, call)
		if answer != "" {
			items[s.Name] = answer
		}
		return err
	}
	output, err := a.runOutside(call, a.filled(specs.Invocation{Args: s.Program}, a.mounted).Args)
	if err != nil {
		return err
	}
	if a.patterns == nil {
		a.patterns = map[string]*regexp.Regexp{}
	}
	if a.patterns[s.Lines] == nil {
		a.patterns[s.Lines] = regexp.MustCompile(s.Lines) // the spec's reader has checked it
	}
	s.Items(items, a.patterns[s.Lines], output)
	return nil
}

// observeGlobal adds the root, with the states of the whole file system, to what was seen of an operation that named
// the root or can have changed them. They may take a program to read, so any other operation gets those that were read
// last. So does an ioctl, since a walk follows it.
func (a *agent) observeGlobal(op *workload.Op, result *validfinder.Result) error {
	if len(a.mounted.Global) == 0 || result.Inodes == nil {
		return nil
	}
	id, err := a.identify(unix.AT_FDCWD, "/")
	if err != nil {
		return refused("lookup", ".", err)
	}
	// A rename or an rmdir can move or remove a directory that the file system lists, such as a subvolume.
	root, mayChange := result.Inodes[id], op.Effect().Moves() || op.Effect().OnDirectory
	switch {
	case root == nil && !mayChange:
		return nil
	case root == nil:
		r := a.reader()
		if root, err = r.inode("/", result.Read); err != nil {
			return err
		}
		result.Inodes[id] = root
	case !mayChange && a.global != nil:
		root.Global = a.global
		return nil
	}
	root.Global, err = a.readGlobal()
	return err
}
