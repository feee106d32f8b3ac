package vm

import (
	"regexp"
	"strings"

	"github.com/powercut/powercut/internal/guest/protocol"
)

var (
	// printkPrefix matches the time and, with CONFIG_PRINTK_CALLER, the task or CPU: "[    1.234567][    T1] ".
	// Either can come without the other.
	printkPrefix = regexp.MustCompile(`(?m)^(\[ *\d+\.\d+\]|\[ *[TC]\d+\])+ ?`)
	// ownFault matches a console on which the agent, not the kernel, was the first to fail.
	ownFault = regexp.MustCompile(`(?m)` + protocol.Failed + `.*|^(panic|fatal error|SIG[A-Z]+): .*|` +
		`Attempted to kill init.*|Out of memory: .*panic_on_oom.*|System is deadlocked on memory`)
)

// consoleLines returns what a serial console shows in the form that the agent gives to the kernel's log.
func consoleLines(console string) []string {
	text := printkPrefix.ReplaceAllString(strings.ReplaceAll(console, "\r", ""), "")
	return strings.Split(strings.TrimSpace(text), "\n")
}
