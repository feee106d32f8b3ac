package specs

import (
	"errors"
	"fmt"
	"slices"

	"github.com/powercut/powercut/specs/syzlang"
)

// Background is work that a file system does after the call that asked for it has returned, and how to wait for it.
type Background struct {
	Name string
	// Call or Program waits for the work, or moves it on. If it fails, there is nothing to wait for.
	Call    *Query
	Program []string
	// While, if not nil, answers 0 once the work is done. The wait is repeated until then.
	While *Query
	// Resumes says that a mount takes up such work where a crash interrupted it.
	Resumes bool
}

// backgroundTable is a [[background]].
type backgroundTable struct {
	Name    string      `toml:"name"`
	Ioctl   string      `toml:"ioctl"`
	With    []string    `toml:"with"`
	Run     []string    `toml:"run"`
	Package string      `toml:"package"`
	While   *queryTable `toml:"while"`
	Resumes bool        `toml:"resumes"`
	Layouts layoutNames `toml:"layouts"`
}

func (t backgroundTable) validate(earlier []backgroundTable, ioctls *syzlang.Description) error {
	if blank(t.Name) || slices.ContainsFunc(earlier, func(e backgroundTable) bool { return e.Name == t.Name }) {
		return fmt.Errorf("the background work needs a name of its own, not %q", t.Name)
	}
	_, err := t.resolve(ioctls)
	return err
}

func (t backgroundTable) resolve(ioctls *syzlang.Description) (b Background, err error) {
	b = Background{Name: t.Name, Program: slices.Clone(t.Run), Resumes: t.Resumes}
	if err := ioctlOrProgram(t.Ioctl, t.Run); err != nil {
		return b, fmt.Errorf("%s: %w", t.Name, err)
	}
	if t.Ioctl != "" {
		if b.Call, err = (&queryTable{Ioctl: t.Ioctl, With: t.With}).call(ioctls); err != nil {
			return b, err
		}
	}
	b.While, err = t.While.query(ioctls)
	return b, err
}

func ioctlOrProgram(ioctl string, run []string) error {
	switch {
	case (ioctl == "") == (run == nil):
		return errors.New("give either ioctl or run")
	case run != nil && (len(run) == 0 || blank(run[0])):
		return errors.New("run must start with a program")
	}
	return nil
}
