// Package accel decides whether QEMU runs the guest on the CPU or emulates it.
package accel

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/internal/usage"
)

// Kind is an accelerator, by QEMU's name for it.
type Kind string

// The accelerators.
const (
	KVM Kind = "kvm"
	TCG Kind = "tcg" // software emulation
)

var (
	// ErrUnknown means that --accel names no accelerator. It is a usage.Error.
	ErrUnknown = usage.Errorf("unknown accelerator")
	// ErrUnavailable means that KVM was demanded on a machine that cannot give it.
	ErrUnavailable = errors.New("KVM is not available")

	virtualisationFlag = regexp.MustCompile(`(?m)^flags\s*:.* (vmx|svm)( |$)`)
)

// Choose applies --accel, where "" and "auto" mean the best there is. The reason
// is a clause for the user. It never opens /dev/kvm: some virtual machines have
// that node although their CPU cannot back it.
func Choose(flag string) (kind Kind, reason string, err error) {
	return thisHost().choose(flag)
}

// A host is the files that describe a machine.
type host struct{ cpuinfo, version, device string }

func thisHost() host {
	return host{cpuinfo: "/proc/cpuinfo", version: "/proc/version", device: "/dev/kvm"}
}

func (h host) choose(flag string) (Kind, string, error) {
	switch flag {
	case string(TCG):
		return TCG, "asked for with --accel", nil
	case string(KVM), "", "auto":
	default:
		return "", "", fmt.Errorf("%w %q: --accel takes kvm, tcg or auto", ErrUnknown, flag)
	}
	obstacle := h.obstacle()
	switch {
	case obstacle == "":
		return KVM, "the CPU supports it and " + h.device + " is accessible", nil
	case flag == string(KVM):
		return "", "", fmt.Errorf("%w: %s; leave out --accel to use emulation", ErrUnavailable, obstacle)
	default:
		return TCG, obstacle, nil
	}
}

// obstacle says why KVM cannot be used, or returns "".
func (h host) obstacle() string {
	cpuinfo, err := os.ReadFile(h.cpuinfo)
	if err != nil {
		return err.Error()
	}
	if !virtualisationFlag.Match(cpuinfo) {
		return "the CPU has neither the vmx nor the svm flag"
	}
	switch err := unix.Access(h.device, unix.R_OK|unix.W_OK); {
	case err == nil:
		return ""
	case errors.Is(err, fs.ErrPermission):
		return "you may not use " + h.device + " (members of the group kvm may)"
	default:
		return fmt.Sprintf("%s: %v", h.device, err)
	}
}
