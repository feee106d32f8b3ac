package apprun

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/internal/engine/app"
	"github.com/powercut/powercut/internal/engine/driver"
	"github.com/powercut/powercut/internal/guest/protocol"
	"github.com/powercut/powercut/verifier"
)

// environment is that of all commands.
// Of the user's own variables, it has those that find programs and their settings.
func environment() []string {
	return []string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), "TMPDIR=/tmp", "LANG=C.UTF-8"}
}

func command(p app.Program, path string, args ...string) protocol.Launch {
	return protocol.Launch{Path: path, Args: args, Env: environment(), Limit: p.Limit}
}

func shellCommand(p app.Program, text string) protocol.Launch {
	return command(p, "/bin/sh", "sh", "-c", shellScript(p, text))
}

// complete runs a command that is not traced.
func complete(ctx context.Context, g *driver.Guest, command protocol.Launch) (ending, error) {
	reply, err := g.Require(ctx, command)
	end := ending{limit: command.Limit}
	end.note(reply.Event)
	return end, err
}

// An ending is the latest event of a command, with the tail of all that it has printed.
type ending struct {
	protocol.Event
	limit time.Duration
}

func (e *ending) note(event protocol.Event) {
	const most = 4 << 10
	tail := func(text, more []byte) []byte {
		return slices.Concat(text, more)[max(len(text)+len(more)-most, 0):]
	}
	event.Stdout, event.Stderr = tail(e.Stdout, event.Stdout), tail(e.Stderr, event.Stderr)
	e.Event = event
}

func (e *ending) failed() bool { return e.Stage != protocol.Ended || e.Exit != 0 }

// how completes a sentence about the command.
func (e *ending) how() string {
	switch {
	case e.Stage == protocol.NotStarted:
		return "cannot be started (" + e.Text + ")"
	case e.Stage == protocol.TimedOut:
		return fmt.Sprintf("has not ended after %v", e.limit)
	case e.Exit < 0:
		return "is killed by " + unix.SignalName(syscall.Signal(-e.Exit))
	}
	return fmt.Sprint("exits with ", e.Exit)
}

// words returns the last lines of each output.
func (e *ending) words() (lines []string) {
	const most = 10
	for _, text := range [][]byte{e.Stdout, e.Stderr} {
		all := strings.FieldsFunc(string(text), func(c rune) bool { return c == '\n' })
		lines = append(lines, all[max(len(all)-most, 0):]...)
	}
	return lines
}

// explain words the failure of a command with no crash. typed is its arguments, or its text for the shell.
func (e *ending) explain(who, when string, p app.Program, typed ...string) error {
	text := who + " " + e.how() + when
	for _, line := range e.words() {
		text += "\n  " + line
	}
	if len(typed) == 1 {
		typed = strings.Fields(typed[0])
	}
	hint := hintFor(p, typed)
	switch {
	case e.Stage == protocol.TimedOut:
		hint = "If it does not hang but is slow, raise --timeout."
	case e.Stage == protocol.NotStarted || e.Exit == verifier.CannotRun && hint == "":
		hint = "If it is a script, check that it is executable, starts with #! and has no CRLF line ends or BOM."
	}
	return errors.New(strings.TrimSpace(text + "\n" + hint))
}
