package work

import (
	"context"
	"testing"
	"testing/synctest"
)

func TestPreparingAVariantHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var all targetCache
		slow, release, calls := Variant{Mkfs: "slow"}, make(chan struct{}), make(chan Variant, 3)
		prepare := func(ctx context.Context, v Variant) (*prepared, error) {
			if v == slow {
				<-release
			}
			calls <- v
			return &prepared{}, ctx.Err()
		}
		for _, v := range []Variant{slow, slow, {}} {
			go func() {
				if s, err := all.get(t.Context(), v, prepare); s == nil {
					t.Errorf("no target for %+v: %v", v, err)
				}
			}()
			synctest.Wait()
		}
		if len(calls) != 1 {
			t.Error("a variant waits for the slow one")
		}
		close(release)
		if synctest.Wait(); len(calls) != 2 {
			t.Errorf("two variants were prepared %d times", len(calls))
		}
	})
}
