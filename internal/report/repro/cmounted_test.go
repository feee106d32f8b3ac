package repro_test

import (
	"strings"
	"testing"

	"github.com/powercut/powercut/internal/report/repro"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/verifier"
)

func TestKeysAreAddedAfterEachMount(t *testing.T) {
	h := newHost(t)
	set, err := specs.Load()
	check(t, err)
	h.spec, err = set.Get("ext4")
	check(t, err)
	h.profile, err = h.spec.Profile(specs.Options{Mkfs: "-O encrypt"})
	check(t, err)
	c := h.newCase(t, "mkdir A\nencrypt A\nremount\ncreat A/foo", &verifier.Claim{Paths: []string{"A/foo"}})
	if source := h.compile(t, c); strings.Count(source, "\tafter_mount();") != 3 {
		t.Errorf("want the keys before the workload, after the remount and before the check:\n%s", source)
	}

	c.Finding = verifier.Finding{Symptom: verifier.Symptom{Code: verifier.CheckerExits}}
	wantAll(t, h.compile(t, c), " $MNT\n *\t./repro mounted $MNT\n")
	test, _, err := repro.Xfstest(c)
	check(t, err)
	wantAll(t, string(test), "_flakey_drop_and_remount\n$here/src/powercut-repro mounted $SCRATCH_MNT\n")
}

func TestAnInterruptedBalanceIsResumed(t *testing.T) {
	h := newHost(t)
	c := h.newCase(t, "ioctl BTRFS_IOC_BALANCE_V2 . flags=BTRFS_BALANCE_DATA", &verifier.Claim{Paths: []string{"."}})
	c.Cut, c.Moment.Done = repro.ExactCut, 0
	wantAll(t, h.compile(t, c), "./repro mounted $MNT\n *\t./repro check", "an interrupted balance", "\tresume();")
}
