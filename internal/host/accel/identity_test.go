package accel

import (
	"errors"
	"os"
	"strings"
	"testing"
)

func TestHostIdentity(t *testing.T) {
	const (
		cpu = "processor\t: 0\nvendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: 85\nstepping\t: 7\n" +
			"microcode\t: 0x5003604\ncpu MHz\t\t: 2499.998\nflags\t\t: fpu vmx avx512f\nbogomips\t: 4999.99\n\n"
		version = "Linux version 6.12.9 #1 SMP\n"
	)
	identity := func(kind Kind, from, to string) string {
		dir := t.TempDir()
		h := host{cpuinfo: dir + "/cpuinfo", version: dir + "/version"}
		written := errors.Join(
			os.WriteFile(h.cpuinfo, []byte(strings.Replace(cpu, from, to, 1)), 0o644),
			os.WriteFile(h.version, []byte(strings.Replace(version, from, to, 1)), 0o644))
		id, err := h.identity(kind)
		if err := errors.Join(written, err); err != nil {
			t.Fatal(err)
		}
		return id
	}
	for _, test := range []struct {
		from, to string
		matters  bool
	}{
		{"GenuineIntel", "AuthenticAMD", true},
		{": 85", ": 106", true},
		{"0x5003604", "0x5003707", true},
		{" avx512f", "", true},
		{"6.12.9", "6.12.10", true},
		{"#1", "#2", true},
		{"2499.998", "3100.000", false},
		{"4999.99", "5000.01", false},
		{"\n\n", "\n\n" + cpu, false},
	} {
		if differs := identity(KVM, test.from, test.to) != identity(KVM, "", ""); differs != test.matters {
			t.Errorf("%q for %q: the identity differs %t, want %t", test.to, test.from, differs, test.matters)
		}
		if identity(TCG, test.from, test.to) != identity(TCG, "", "") {
			t.Errorf("%q for %q matters to an emulated guest", test.to, test.from)
		}
	}
}
