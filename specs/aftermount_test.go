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
