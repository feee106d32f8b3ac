package kernel

import (
	"errors"
	"strings"
	"testing"

	"github.com/powercut/powercut/internal/host/kernel/kerneltest"
)

func modularKernel(t *testing.T) *Kernel {
	t.Helper()
	module := kerneltest.Module
	root := files{"boot/vmlinuz": kerneltest.BzImage(release, nil)}.Write(t, t.TempDir())
	files{
		"modules.builtin":                    []byte("kernel/lib/built-in.ko\n"),
		"kernel/fs/top.ko.xz":                filter(t, module("depends=mid-dle,base,built_in"), "xz"),
		"kernel/fs/mid-dle.ko.zst":           compressZstd(t, module("depends=base")),
		"kernel/lib/base.ko.gz":              filter(t, module("depends="), "gzip"),
		"kernel/fs/soft.ko":                  module("softdep=pre: crypto-sum32 absent", "softdep=post: base"),
		"kernel/crypto/sum32_generic.ko":     module("alias=crypto-sum32"),
		"kernel/crypto/sum16_generic.ko":     module("alias=crypto-sum16"),
		"kernel/arch/x86/crypto/sum32-hw.ko": module("alias=crypto-sum32"),
		"kernel/fs/needy.ko":                 module("depends=base,absent"),
		"kernel/fs/hen.ko":                   module("softdep=post: egg"),
		"kernel/fs/egg.ko":                   module("depends=hen"),
		"kernel/fs/patched.ko":               module("depends=absent"),
		"updates/dkms/patched.ko":            module("depends=base"),
		"kernel/fs/broken.ko":                []byte("no ELF"),
	}.Write(t, root+"/lib/modules/"+release)
	return resolve(t, openCache(t), root+"/boot/vmlinuz")
}

func TestLoadOrder(t *testing.T) {
	k := modularKernel(t)
	for _, test := range []struct{ names, optional, want string }{
		{"top", "", "base mid_dle top"},
		{"mid_dle mid-dle built-in built_in", "", "base mid_dle"},
		{"soft", "", "sum32_generic soft base"},
		{"base", "absent sum16_generic", "sum16_generic base"},
		{"", "needy", ""},
		{"base", "needy", "base"},
		{"hen", "", "hen egg"},
		{"egg", "", "hen egg"},
		{"patched", "", "base patched"},
	} {
		if got := loadList(t, k, strings.Fields(test.names), strings.Fields(test.optional)...); got != test.want {
			t.Errorf("%q, optionally %q: got %q, want %q", test.names, test.optional, got, test.want)
		}
	}
}

func TestMissingDependencyIsNamed(t *testing.T) {
	_, err := modularKernel(t).Modules([]string{"needy"})
	missing, ok := errors.AsType[*MissingModuleError](err)
	if !ok || *missing != (MissingModuleError{Release: release, Module: "absent", NeededBy: "needy"}) {
		t.Errorf("got %v", err)
	}
}

func TestDamagedModuleIsAnErrorEvenIfOptional(t *testing.T) {
	_, err := modularKernel(t).Modules(nil, "broken")
	wantBadKernel(t, err, "broken.ko is not a kernel module")
}

func TestMissingXzIsNotTheUsersFault(t *testing.T) {
	k := modularKernel(t)
	t.Setenv("PATH", t.TempDir())
	_, err := k.Modules([]string{"top"})
	wantMachineFailure(t, err, "apt-get install xz-utils")
}
