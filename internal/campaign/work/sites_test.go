package work

import (
	"context"
	"testing"
	"testing/synctest"
)

func TestPreparingAVariantHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var all sites
		slow, release, prepared := Variant{Mkfs: "slow"}, make(chan struct{}), make(chan Variant, 3)
		prepare := func(ctx context.Context, v Variant) (*site, error) {
			if v == slow {
				<-release
			}
			prepared <- v
			return &site{}, ctx.Err()
		}
		for _, v := range []Variant{slow, slow, {}} {
			go func() {
				if s, err := all.get(t.Context(), v, prepare); s == nil {
					t.Errorf("no site for %+v: %v", v, err)
				}
			}()
			synctest.Wait()
		}
		if len(prepared) != 1 {
			t.Error("a variant waits for the slow one")
		}
		close(release)
		if synctest.Wait(); len(prepared) != 2 {
			t.Errorf("two variants were prepared %d times", len(prepared))
		}
	})
}
