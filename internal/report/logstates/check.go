package logstates

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/powercut/powercut/internal/usage"
)

// CheckOutput is the file, in a state's folder, that has what the user's check printed.
const CheckOutput = "check.txt"

// check runs the user's command on a copy of a kept state. It returns "passed", or else how the command failed.
func (o Options) check(ctx context.Context, dir string) (string, error) {
	// The copy lies in the state's folder, so that its relative backing file is the same base image.
	image, err := filepath.Abs(filepath.Join(dir, "scratch.qcow2"))
	if err != nil {
		return "", err
	}
	defer func() { _ = os.Remove(image) }() // the command may have done so
	if err := copyFile(image, filepath.Join(dir, "crash.qcow2")); err != nil {
		return "", err
	}
	output, err := os.Create(filepath.Join(dir, CheckOutput))
	if err != nil {
		return "", err
	}
	defer output.Close()
	limited, cancel := context.WithTimeout(ctx, o.Timeout)
	defer cancel()
	cmd := exec.CommandContext(limited, "sh", "-c", o.Check, "sh", image)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), "POWERCUT_IMAGE="+image), output, output
	// The command may well start a QEMU, which has to end with it.
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	switch err := cmd.Run(); {
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case err == nil:
		return passed, nil
	case limited.Err() != nil:
		return fmt.Sprint("no end after ", o.Timeout), nil
	case cmd.ProcessState == nil:
		return "", err
	}
	return cmd.ProcessState.String(), nil
}

const passed = "passed"

func copyFile(to, from string) error {
	source, err := os.Open(from)
	if err != nil {
		return err
	}
	defer source.Close()
	f, err := os.Create(to)
	if err != nil {
		return err
	}
	_, err = f.ReadFrom(source)
	return errors.Join(err, f.Close())
}

// errCheckFailsAnyway is the error for a check that fails on the first state, which is the base image.
func errCheckFailsAnyway(dir, how string) error {
	output, _ := os.ReadFile(filepath.Join(dir, CheckOutput)) // the message stands without it
	return errors.Join(usage.Errorf("the check fails on the base image, with no crash at all (%s):\n%.2000s",
		how, strings.TrimSpace(string(output))),
		os.RemoveAll(dir))
}
