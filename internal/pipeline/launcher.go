package pipeline

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/sirupsen/logrus"

	"github.com/powercut/powercut/internal/cache"
	"github.com/powercut/powercut/internal/initramfs"
	"github.com/powercut/powercut/internal/vm"
)

// A launcher starts clean guests, as a rule by restoring one that is saved in the cache. It is safe for concurrent use.
type launcher struct {
	machine vm.Config
	cache   *cache.Cache
	key     cache.Key
	log     logrus.FieldLogger

	bootsOnly atomic.Bool
	dropped   atomic.Int64 // saved guests, so far

	// mu is held while a guest is saved, which all who want to restore one have to wait for.
	mu  sync.Mutex
	dir string // of the saved guest; empty if it has to be asked for
}

// newLauncher saves a guest, unless the cache has one or all guests are to be booted.
func newLauncher(ctx context.Context, c *cache.Cache, config Config, machine vm.Config) (*launcher, error) {
	qemu, err := initramfs.LookPath(vm.Program)
	if err != nil {
		return nil, fmt.Errorf("%s is not installed: sudo apt-get install qemu-system-x86", vm.Program)
	}
	stamp, err := cache.FileStamp(qemu)
	if err != nil {
		return nil, err
	}
	host, err := machine.Accel.HostIdentity()
	if err != nil {
		return nil, err
	}
	key := cache.KeyOf(machine.Identity(), config.Kernel.ID, stamp, host)
	l := &launcher{machine: machine, cache: c, key: key, log: config.Log}
	l.bootsOnly.Store(config.ColdBoot)
	if l.restores() {
		_, _, err = l.saved(ctx)
	}
	return l, err
}

func (l *launcher) restores() bool { return !l.bootsOnly.Load() }

// generation changes when the saved guest is dropped. Guests of an earlier one are not to be trusted.
func (l *launcher) generation() int64 { return l.dropped.Load() }

// saved returns the folder of the saved guest, and its generation.
func (l *launcher) saved(ctx context.Context) (dir string, generation int64, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.dir == "" {
		l.dir, err = l.cache.Entry(ctx, guestKind, l.key, func(dir string) (err error) {
			l.log.Debug("booting a guest to save it")
			for range attempts {
				if err = vm.Save(ctx, l.machine, dir); !errors.Is(err, vm.ErrLost) {
					break
				}
			}
			return err
		})
	}
	return l.dir, l.generation(), err
}

// start returns a guest that has done nothing yet. A saved guest that fails to restore twice is saved anew.
func (l *launcher) start(ctx context.Context, from origin) (*vm.Guest, error) {
	if from == booted || !l.restores() {
		return vm.Boot(ctx, l.machine)
	}
	for failures := 1; ; failures++ {
		dir, generation, err := l.saved(ctx)
		if err != nil {
			return nil, err
		}
		g, err := vm.Restore(ctx, l.machine, dir)
		if err == nil || ctx.Err() != nil {
			return g, err
		}
		if failures == 1 {
			l.log.WithError(err).Warn("replacing a guest")
			continue
		}
		l.drop(generation, "it fails to restore")
		if failures == attempts {
			// Not an ErrLost, for which the pool would start all this again.
			return nil, fmt.Errorf("QEMU cannot restore the guest that it has just saved in %s: %s", dir, err.Error())
		}
	}
}

// drop takes the saved guest of a generation out of the cache, unless that has been done.
func (l *launcher) drop(generation int64, why string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.dropped.CompareAndSwap(generation, generation+1) && l.dir != "" {
		l.log.Warnf("dropping the saved guest %s: %s", l.dir, why)
		l.cache.Drop(l.dir)
		l.dir = ""
	}
}

// sound says whether the guests of a generation came from a saved guest that is as it was saved. If not, it drops that.
func (l *launcher) sound(generation int64) bool {
	l.mu.Lock()
	dir := l.dir
	l.mu.Unlock()
	if dir != "" {
		if err := l.cache.Recheck(dir); err != nil {
			l.drop(generation, err.Error())
		}
	}
	return l.generation() == generation
}

// stopRestoring drops the saved guest, and has every guest booted from then on.
func (l *launcher) stopRestoring(why string) {
	l.bootsOnly.Store(true)
	l.drop(l.generation(), why)
}
