package e2e

import "testing"

func TestExt4IsExhaustive(t *testing.T) {
	t.Parallel()
	v := run(t, 0, shipped(t, "bench-mid"), "--fs", "ext4", "--audit", "5")
	if !v.Exhaustive || v.Recoveries > 30 || v.Audited != 5 {
		t.Errorf("want all states decided in 30 recoveries, and 5 audited: %+v", v)
	}
}
