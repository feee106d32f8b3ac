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

// observeGlobal adds the root, with the states of the whole file system, to what was seen of an
// operation that named the root or can have changed them. An ioctl needs none: a walk follows it.
func (a *agent) observeGlobal(op *workload.Op, result *validfinder.Result) error {
	if len(a.mounted.Global) == 0 || result.Inodes == nil {
		return nil
	}
	id, err := a.identify(unix.AT_FDCWD, "/")
	if err != nil {
		return refused("lookup", ".", err)
	}
	root := result.Inodes[id]
	if root == nil {
		// A rename or an rmdir can move or remove a directory that the file system lists, such as a subvolume.
		if e := op.Effect(); !e.Moves() && !e.OnDirectory {
			return nil
		}
		r := a.reader()
		root, err = r.inode("/", result.Read)
		if err != nil {
			return err
		}
		result.Inodes[id] = root
	}
	root.Global, err = a.readGlobal()
	return err
}
