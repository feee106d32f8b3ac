package agent

import (
	"os"
	"os/exec"
	"syscall"

	"github.com/powercut/powercut/internal/guest/protocol"
)

// shell gives the serial console to an interactive shell until that ends. $DEV is the exported disk.
func (a *agent) shell(r protocol.Shell) error {
	if err := a.useDisks(protocol.Exported, r.Layout); err != nil {
		return err
	}
	console, err := os.OpenFile("/dev/ttyS0", os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		return err
	}
	defer console.Close()
	// The terminal drops unsent output when its session ends. stty waits until the output has been sent.
	cmd := exec.Command("/bin/sh", "-c", "sh -i; stty sane")
	cmd.Env = append([]string{"PATH=/bin", "TERM=vt100", "DEV=" + a.device}, r.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = console, console, console
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	if err := cmd.Run(); cmd.ProcessState == nil {
		return err
	}
	return nil
}
