package specs_test

import (
	"testing"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/workload"
)

func TestASpecsOwnSettleWins(t *testing.T) {
	const own = `extends = "btrfs"
[[operation]]
name = "settle"
args = ["P"]
call = ["BTRFS_IOC_SYNC", "{P}"]
`
	set, err := specs.Load(writeSpec(t, "mine", "version = 1\n"+own, ""))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range []struct {
		fs, text string
		want     workload.Verb
	}{{"mine", "settle .", workload.Ioctl}, {"btrfs", "settle", workload.Settle}} {
		spec, err := set.Get(c.fs)
		if err != nil {
			t.Fatal(err)
		}
		if w, err := workload.Parse("w", []byte(c.text), spec.Ioctls()); err != nil || w.Ops[0].Verb != c.want {
			t.Errorf("%s: got %v, %v", c.fs, w, err)
		}
	}
}
