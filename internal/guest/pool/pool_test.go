package pool_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"testing"

	"github.com/sirupsen/logrus"

	"github.com/powercut/powercut/internal/guest/fake"
	"github.com/powercut/powercut/internal/guest/pool"
	"github.com/powercut/powercut/internal/guest/vm"
)

func newPool(k *fake.Kernel, size int) *pool.Pool {
	log := logrus.New()
	log.SetOutput(io.Discard)
	return pool.New(k, size, log)
}

func succeed(*pool.Loan) error { return nil }

func TestWhenAMachineIsUsedAgain(t *testing.T) {
	failure := errors.New("the work fails")
	for _, c := range []struct {
		name    string
		first   func(*fake.Kernel, *pool.Loan) error
		err     error
		next    pool.Origin
		started []pool.Origin
	}{
		{"after good work", nil, nil, pool.Reused, []pool.Origin{pool.Reused}},
		{"not for a fresh one", nil, nil, pool.Fresh, []pool.Origin{pool.Reused, pool.Fresh}},
		{"not for a booted one", nil, nil, pool.Booted, []pool.Origin{pool.Reused, pool.Booted}},
		{"not after a failure", func(*fake.Kernel, *pool.Loan) error { return failure },
			failure, pool.Reused, []pool.Origin{pool.Reused, pool.Reused}},
		{"not if it is tainted", func(_ *fake.Kernel, loan *pool.Loan) error { loan.Tainted = true; return nil },
			nil, pool.Reused, []pool.Origin{pool.Reused, pool.Reused}},
		{"not from a dropped saved guest", func(k *fake.Kernel, _ *pool.Loan) error { k.StopRestoring(""); return nil },
			nil, pool.Reused, []pool.Origin{pool.Reused, pool.Reused}},
		{"not if it is lost, three times", func(*fake.Kernel, *pool.Loan) error { return vm.ErrLost },
			vm.ErrLost, pool.Reused, []pool.Origin{pool.Reused, pool.Fresh, pool.Fresh, pool.Reused}},
	} {
		t.Run(c.name, func(t *testing.T) {
			k := &fake.Kernel{}
			p, first := newPool(k, 1), succeed
			if c.first != nil {
				first = func(loan *pool.Loan) error { return c.first(k, loan) }
			}
			if err := p.Lend(t.Context(), pool.Reused, pool.Shape{}, first); !errors.Is(err, c.err) {
				t.Errorf("got %v, want %v", err, c.err)
			}
			if err := p.Lend(t.Context(), c.next, pool.Shape{}, succeed); err != nil {
				t.Error(err)
			}
			if started, running := k.Started(); !slices.Equal(started, c.started) || running != 1 {
				t.Errorf("started %v, of which %d run; want %v and 1", started, running, c.started)
			}
			p.Close()
			if _, running := k.Started(); running != 0 {
				t.Errorf("%d machines outlast the pool", running)
			}
		})
	}
}

func TestAFreshMachineDoesNotDisplaceTheUsedOne(t *testing.T) {
	for size := 1; size <= 2; size++ {
		k := &fake.Kernel{}
		p := newPool(k, size)
		var lent []*pool.Loan
		for _, from := range []pool.Origin{pool.Reused, pool.Fresh, pool.Booted, pool.Fresh, pool.Reused} {
			err := p.Lend(t.Context(), from, pool.Shape{}, func(loan *pool.Loan) error {
				lent = append(lent, loan)
				return nil
			})
			if err != nil {
				t.Fatal(err)
			}
		}
		if lent[0] != lent[4] {
			t.Errorf("a pool of %d does not lend its first machine again", size)
		}
		if started, running := k.Started(); len(started) != 4 || running != size {
			t.Errorf("a pool of %d started %v, of which %d run", size, started, running)
		}
		p.Close()
	}
}

func TestPoolLendsNoMoreThanItsSize(t *testing.T) {
	k := &fake.Kernel{}
	p := newPool(k, 2)
	defer p.Close()
	ended, cancel := context.WithCancel(t.Context())
	cancel()
	err := p.Lend(t.Context(), pool.Reused, pool.Shape{}, func(*pool.Loan) error {
		return p.Lend(t.Context(), pool.Reused, pool.Shape{}, func(*pool.Loan) error { return p.Lend(ended, pool.Reused, pool.Shape{}, succeed) })
	})
	if started, _ := k.Started(); !errors.Is(err, context.Canceled) || len(started) != 2 {
		t.Errorf("got %v with %d machines, want the third loan to wait", err, len(started))
	}
}

func TestEachShapeHasMachinesOfItsOwn(t *testing.T) {
	k := &fake.Kernel{}
	p := newPool(k, 1)
	defer p.Close()
	p.Shape = pool.Shape{Overlap: true}
	lend := func(shape pool.Shape) (lent *pool.Loan) {
		if err := p.Lend(t.Context(), pool.Reused, shape, func(l *pool.Loan) error { lent = l; return nil }); err != nil {
			t.Fatal(err)
		}
		return lent
	}
	own, smp := lend(pool.Shape{}), lend(pool.Shape{SMP: true})
	if want := (pool.Shape{Disks: 1, SMP: true, Overlap: true}); smp.Shape != want || smp == own {
		t.Errorf("got a machine of the shape %+v, want a new one of %+v", smp.Shape, want)
	}
	for disks := 2; disks < 10; disks++ {
		if lend(pool.Shape{Disks: disks}); lend(pool.Shape{Disks: 1, Overlap: true}) != own {
			t.Fatal("the machine of the pool's own shape is not lent again")
		}
	}
	if _, running := k.Started(); running != 5 {
		t.Errorf("of ten shapes, %d machines are kept", running)
	}
}
