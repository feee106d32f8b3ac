package pool

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"

	"github.com/sirupsen/logrus"

	"github.com/powercut/powercut/internal/guest/vm"
	"github.com/powercut/powercut/internal/host/cache"
	"github.com/powercut/powercut/internal/host/initramfs"
)

// QEMUConfig is what the guests of one launcher are.
type QEMUConfig struct {
	vm.Config
	KernelID string
	RootKey  cache.Key // of the initramfs
	ColdBoot bool      // boot every guest
	Log      logrus.FieldLogger
}

const (
	guestKind  = "guest"
	keptGuests = 12
)

// Trim drops the saved guests that were used longest ago.
func Trim(c *cache.Cache) { c.Trim(guestKind, keptGuests) }

// A launcher starts guests in QEMU, as a rule by restoring one that is saved in the cache.
type launcher struct {
	machine vm.Config
	root    cache.Key
	cache   *cache.Cache
	key     cache.Key // of the saved guest
	log     logrus.FieldLogger

	bootsOnly atomic.Bool
	dropped   atomic.Int64 // saved guests, so far

	// mu is held while a guest is saved, which all who want to restore one have to wait for.
	mu  sync.Mutex
	dir string // of the saved guest; empty if it has to be asked for
}

// NewQEMU returns the Launcher of real guests. It saves one, unless the cache has one or all guests are to be booted.
func NewQEMU(ctx context.Context, c *cache.Cache, config QEMUConfig) (Launcher, error) {
	machine := config.Config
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
	key := cache.KeyOf(machine.Identity(), config.KernelID, stamp, host)
	l := &launcher{machine: machine, root: config.RootKey, cache: c, key: key, log: config.Log}
	l.bootsOnly.Store(config.ColdBoot)
	if l.Restores() {
		_, _, err = l.saved(ctx)
	}
	return l, err
}

func (l *launcher) Restores() bool { return !l.bootsOnly.Load() }

func (l *launcher) Generation() int64 { return l.dropped.Load() }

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
	return l.dir, l.Generation(), err
}

func (l *launcher) Identity() (machine, programs string) {
	return l.machine.Identity(), l.root.String()
}

func (l *launcher) Start(ctx context.Context, from Origin) (Machine, error) {
	g, err := l.start(ctx, from)
	if err != nil {
		return nil, err
	}
	return qemuMachine{g, g.Export, l.cache}, nil
}

// start returns a guest that has done nothing yet. A saved guest that fails to restore twice is saved anew.
func (l *launcher) start(ctx context.Context, from Origin) (*vm.Guest, error) {
	if from == Booted || !l.Restores() {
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

func (l *launcher) Sound(generation int64) bool {
	l.mu.Lock()
	dir := l.dir
	l.mu.Unlock()
	if dir != "" {
		if err := l.cache.Recheck(dir); err != nil {
			l.drop(generation, err.Error())
		}
	}
	return l.Generation() == generation
}

func (l *launcher) StopRestoring(why string) {
	l.bootsOnly.Store(true)
	l.drop(l.Generation(), why)
}
