package accel

import (
	"os"
	"regexp"
	"strings"
)

// cpuTrait matches the lines of /proc/cpuinfo that tell one kind of CPU from another.
var cpuTrait = regexp.MustCompile(`(?m)^(vendor_id|cpu family|model( name)?|stepping|microcode|(vmx )?flags)\s*:.*`)

// HostIdentity changes whenever a guest that was saved on this host may no longer fit it.
// Under KVM the guest has seen the host's CPU, as far as the host's kernel shows it.
// An emulated guest depends on neither.
func (k Kind) HostIdentity() (string, error) { return thisHost().identity(k) }

func (h host) identity(kind Kind) (string, error) {
	if kind != KVM {
		return "", nil
	}
	cpuinfo, err := os.ReadFile(h.cpuinfo)
	if err != nil {
		return "", err
	}
	version, err := os.ReadFile(h.version)
	if err != nil {
		return "", err
	}
	firstCPU, _, _ := strings.Cut(string(cpuinfo), "\n\n")
	return string(version) + strings.Join(cpuTrait.FindAllString(firstCPU, -1), "\n"), nil
}
