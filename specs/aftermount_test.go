package specs_test

import (
	"bytes"
	"crypto/hkdf"
	"crypto/sha512"
	"testing"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/workload"
)

// With a policy that names another key, no file could be made in an encrypted folder.
func TestPoliciesNameTheKeyThatFollowsEachMount(t *testing.T) {
	const specifierAt, keyAt = 8, 80 // in struct fscrypt_add_key_arg
	for _, fs := range []string{"ext4", "f2fs"} {
		spec := builtInSpec(t, fs)
		if calls := profile(t, spec, specs.Options{}).AfterMount; calls != nil {
			t.Errorf("%s adds keys with no encryption: %v", fs, calls)
		}
		calls := profile(t, spec, specs.Options{Mkfs: "-O verity,encrypt"}).AfterMount
		w, err := workload.Parse("w", []byte("ioctl FS_IOC_SET_ENCRYPTION_POLICY A\nencrypt B"), spec.Ioctls())
		if err != nil || len(calls) != 2 {
			t.Fatalf("%s: %d calls, %v", fs, len(calls), err)
		}
		descriptor := calls[0].Call.Argument[specifierAt:][:8]
		identifier, err := hkdf.Key(sha512.New, calls[1].Call.Argument[keyAt:], nil, "fscrypt\x00\x01", 16)
		if err != nil {
			t.Fatal(err)
		}
		for i, want := range [][]byte{descriptor, identifier} {
			if policy := w.Ops[i].Call.Buffers[0]; !bytes.HasSuffix(policy, want) {
				t.Errorf("%s: the policy %x does not end in %x", fs, policy, want)
			}
		}
	}
}

// A spec may have had these names before the built-in one that it extends.
func TestAnHeirKeepsItsOwnNamesForEncryption(t *testing.T) {
	spec := loadSpec(t, "mine", writeSpec(t, "mine", "extends = 'ext4'\n[[command]]\nname = 'encrypt'\nrun = ['true']\n",
		"ioctl$FS_IOC_ADD_ENCRYPTION_KEY(fd fd, cmd const[0xc0506617], arg ptr[in, int64])\n"))
	w, err := workload.Parse("w", []byte("encrypt"), spec.Ioctls())
	if err != nil || w.Ops[0].Call.Program == nil {
		t.Errorf("got %v, %v", w, err)
	}
}
