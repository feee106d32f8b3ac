package accel

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestChoose(t *testing.T) {
	for _, test := range []struct {
		flag, cpu string
		device    bool
		want      Kind
		err       error
		says      string
	}{
		{"", "fpu vmx sse", true, KVM, nil, "accessible"},
		{"auto", "fpu svm", true, KVM, nil, "accessible"},
		{"kvm", "vmx", true, KVM, nil, "accessible"},
		{"tcg", "vmx", true, TCG, nil, "--accel"},
		{"", "fpu svm_lock hypervisor", true, TCG, nil, "neither the vmx nor the svm"},
		{"", "vmx", false, TCG, nil, "no such file"},
		{"kvm", "fpu", true, "", ErrUnavailable, "neither the vmx nor the svm"},
		{"xen", "vmx", true, "", ErrUnknown, `"xen"`},
	} {
		dir := t.TempDir()
		h := host{cpuinfo: filepath.Join(dir, "cpuinfo"), device: filepath.Join(dir, "kvm")}
		err := os.WriteFile(h.cpuinfo, []byte("model name\t: a vmx b\nflags\t\t: "+test.cpu+"\nbugs\t\t:\n"), 0o644)
		if test.device {
			err = errors.Join(err, os.WriteFile(h.device, nil, 0o600))
		}
		if err != nil {
			t.Fatal(err)
		}
		kind, says, err := h.choose(test.flag)
		if err != nil {
			says = err.Error()
		}
		if kind != test.want || !errors.Is(err, test.err) || !strings.Contains(says, test.says) {
			t.Errorf("%+v: got %q, %q", test, kind, says)
		}
	}
}
