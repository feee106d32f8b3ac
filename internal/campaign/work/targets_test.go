package work

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"testing/synctest"
)

func useNothing(*prepared) error { return nil }

func TestPreparingAVariantHoldsUpNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var all targetCache
		slow, release, calls := Variant{Mkfs: "slow"}, make(chan struct{}), make(chan Variant, 3)
		for _, v := range []Variant{slow, slow, {}} {
			prepare := func(ctx context.Context) (*prepared, error) {
				if v == slow {
					<-release
				}
				calls <- v
				return &prepared{}, ctx.Err()
			}
			go func() {
				if err := all.with(t.Context(), disk{variant: v}, preparer{prepare: prepare}, useNothing); err != nil {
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

func TestBasesAreSharedAndFewAreKept(t *testing.T) {
	var all targetCache
	var made, released []string
	with := func(base string, use func(*prepared) error) error {
		bases := preparer{
			prepare: func(context.Context) (*prepared, error) {
				made = append(made, base)
				return &prepared{}, nil
			},
			release: func(p *prepared) error {
				if slices.Contains(all.all(), p) {
					t.Error("a target is released and still offered")
				}
				released = append(released, base)
				return nil
			},
		}
		return all.with(t.Context(), disk{base: base}, bases, use)
	}
	const others = 3 * idleBases
	err := with("in use", func(inUse *prepared) error {
		for i := range others {
			for _, base := range []string{"", "popular", fmt.Sprint(i)} {
				if err := with(base, useNothing); err != nil {
					return err
				}
			}
		}
		if !slices.Contains(all.all(), inUse) {
			t.Error("a base is dropped while a job uses it")
		}
		return nil
	})
	if err != nil || len(made) != others+3 || len(all.all()) != idleBases+1 || len(released) != len(made)-idleBases-1 {
		t.Errorf("%v; made %q, released %d and kept %d", err, made, len(released), len(all.all()))
	}
}
