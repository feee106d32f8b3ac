// Package pipeline takes a workload from its text to its findings: record it, find
// its valid states, explore its crash states, recover, judge, confirm.
package pipeline

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/powercut/powercut/internal/accel"
	"github.com/powercut/powercut/internal/agent"
	"github.com/powercut/powercut/internal/baseimage"
	"github.com/powercut/powercut/internal/cache"
	"github.com/powercut/powercut/internal/coverage"
	"github.com/powercut/powercut/internal/initramfs"
	"github.com/powercut/powercut/internal/kernel"
	"github.com/powercut/powercut/internal/vm"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/statex"
	"github.com/powercut/powercut/verifier"
)

// Config is what stays the same for all workloads of a session.
type Config struct {
	Profile *specs.Profile
	Kernel  *kernel.Kernel
	Root    *initramfs.Image // if not nil, what BuildRoot has made, perhaps on another machine
	Image   string           // to start from instead of mkfs
	Accel   accel.Kind
	Overlap bool          // see vm.Config
	Jobs    int           // guests at once
	Timeout time.Duration // a guest that neither answers nor uses its disk for this long has hung

	Lose      int // or statex.AnyLoss
	Budget    int
	NoPrune   bool
	Strict    bool
	FsckFirst bool
	Recrash   int
	Confirm   int // reruns of each finding
	Audit     int // skipped states to recover after all, per workload
	Seed      uint64

	Cover    bool // measure coverage
	Programs bool // show guests the host's files, for RunProgram
	// PrefixCache, if not 0, is how many bytes of memory hold the valid states of prefixes.
	// It replaces the cache on disk, which serves only a workload that comes again whole.
	PrefixCache int64

	// ColdBoot boots every guest, and AlwaysRerun finds valid states anew. Benchmarks compare with them.
	ColdBoot, AlwaysRerun bool
	Log                   logrus.FieldLogger
}

// Defaults returns the limits that a run has when no flag sets them.
func Defaults() Config {
	return Config{Jobs: 1, Timeout: 30 * time.Second, Lose: statex.AnyLoss, Budget: 100, Confirm: 5, Log: logrus.StandardLogger()}
}

// InputError is an error that lies with what the user gave.
type InputError struct{ Err error }

func (e InputError) Error() string { return e.Err.Error() }

func (e InputError) Unwrap() error { return e.Err }

// Stage is a part of Open.
type Stage string

// The stages, in order.
const (
	Packing    Stage = "programs" // and modules
	Booting    Stage = "boot"
	Formatting Stage = "format"
	Mounting   Stage = "mount"
)

// StageError says in which stage Open failed.
type StageError struct {
	Stage Stage
	error
}

func (e StageError) Unwrap() error { return e.error }

func (s Stage) wrap(err error) error {
	if err == nil {
		return nil
	}
	return StageError{s, err}
}

// Session is a set of guests and the base image. It is safe for concurrent use.
type Session struct {
	config  Config
	cache   *cache.Cache
	pool    *pool
	harvest *harvest
	base    *baseimage.Image
	plan    verifier.Plan
	// seek, if set, is the one title that is looked for.
	seek     string
	prefixes *prefixCache // may be nil
	tally    *tally       // during Run
	stalls   *stallList   // during Run
	failures *failureCheck
	root     cache.Key // of the initramfs
	machine  string    // its identity
	// identity covers all that a rerun or a recovery depends on, but the workload.
	identity string
}

// Open gets ready what all workloads share, and checks that the base image passes without any crash.
// The running executable becomes the guests' /init, so it has to call agent.Main.
func Open(ctx context.Context, c *cache.Cache, config Config) (_ *Session, err error) {
	s := &Session{config: config, cache: c, harvest: &harvest{seen: map[coverage.Point]bool{}}}
	if config.PrefixCache > 0 {
		s.prefixes = newPrefixCache(config.PrefixCache)
	}
	defer func() {
		if err != nil {
			s.Close()
		}
	}()
	root, err := BuildRoot(ctx, c, config)
	if err != nil {
		return nil, Packing.wrap(err)
	}
	machine := vm.Config{Kernel: config.Kernel.Image, Initramfs: root.Path, Accel: config.Accel, Overlap: config.Overlap,
		DiskSize: config.Profile.DiskSize, Type: config.Profile.Type, Timeout: config.Timeout, ShareHost: config.Programs}
	if config.Cover {
		machine.Cover = append([]string{}, config.Profile.Modules...)
	}
	if config.Image != "" {
		if s.base, err = openImage(ctx, c, config.Image); err != nil {
			return nil, Formatting.wrap(err)
		}
		machine.DiskSize = s.base.Size()
	}
	launcher, err := newLauncher(ctx, c, config, machine)
	if err != nil && strings.HasSuffix(err.Error(), agent.UnknownType) {
		err = InputError{err}
	}
	if err != nil {
		return nil, Booting.wrap(err)
	}
	s.pool, s.root, s.machine = newPool(config, launcher), root.Key, machine.Identity()
	s.failures = &failureCheck{source: launcher, log: config.Log}
	return s, s.settle(ctx)
}

// settle makes what follows from the profile: the plan and, unless there is one, the base image.
func (s *Session) settle(ctx context.Context) (err error) {
	config := s.config
	s.plan = verifier.Plan{Profile: config.Profile, FsckFirst: config.FsckFirst, Recrash: config.Recrash}
	if config.Strict {
		// That oracle judges the tree as a whole, so it needs every combination of data blocks, not just every version.
		whole := *config.Profile
		whole.PlainData, s.plan.Profile = false, &whole
	}
	if !config.NoPrune {
		s.plan.Memo = &verifier.Memo{}
	}
	if s.base == nil {
		if s.base, err = s.format(ctx); err != nil {
			return Formatting.wrap(err)
		}
	}
	p := config.Profile
	traits, err := json.Marshal([]any{p.States, p.Global, p.Background, p.Mounter,
		p.ByName, p.IgnoresCase, p.LooseLinks, p.Flat})
	if err != nil {
		return err
	}
	s.identity = cache.KeyOf(s.machine, s.base.ID, p.MountOptions, string(traits)).String()
	return Mounting.wrap(s.checkBase(ctx))
}

// A lender runs work on a guest.
type lender func(context.Context, func(*guest) error) error

func (s *Session) with(ctx context.Context, work func(*guest) error) error {
	return s.lend(ctx, reused, work)
}

// withFresh lends a guest that has done nothing yet.
func (s *Session) withFresh(ctx context.Context, work func(*guest) error) error {
	return s.lend(ctx, fresh, work)
}

func (s *Session) lend(ctx context.Context, from origin, work func(*guest) error) error {
	return s.pool.lend(ctx, from, func(g *guest) error {
		g.profile = s.config.Profile
		defer s.collect(g)
		return work(g)
	})
}

// Close ends the guests.
func (s *Session) Close() {
	if s.pool != nil {
		s.pool.close()
	}
	if s.base != nil {
		s.base.Close()
	}
	s.cache.Trim(guestKind, keptGuests)
	s.cache.Trim(baseKind, keptBases)
	s.cache.Trim(checkedKind, keptHistories)
	s.cache.Trim(historyKind, keptHistories)
}

// What a session keeps in the cache, and how much of it.
const (
	guestKind     = "guest"
	baseKind      = "base"
	checkedKind   = "checked"
	historyKind   = "history"
	keptGuests    = 12
	keptBases     = 64
	keptHistories = 4000
)

// Base returns the disk from before any workload.
func (s *Session) Base() *baseimage.Image { return s.base }

// Stats returns what the guests have done so far.
func (s *Session) Stats() Stats { return s.pool.stats.snapshot() }

func (s *Session) random() *rand.Rand { return rand.New(rand.NewPCG(s.config.Seed, 0)) }

// BuildRoot returns the guests' root file system, with more programs than the spec's.
func BuildRoot(ctx context.Context, c *cache.Cache, config Config, more ...string) (initramfs.Image, error) {
	if config.Root != nil {
		return *config.Root, nil
	}
	self, err := os.Executable()
	if err != nil {
		return initramfs.Image{}, err
	}
	p := config.Profile
	own := initramfs.Own(p.Root)
	k, err := config.Kernel.With(own.ModuleDirs())
	if err != nil {
		return initramfs.Image{}, err
	}
	contents := initramfs.Contents{Agent: self, Kernel: k, Programs: more, Own: own,
		Modules: append([]string{"virtio_pci", "virtio_blk", "virtio_console"}, p.Modules...),
		// File systems ask for checksums by name, with no dependency that says so.
		OptionalModules: []string{"crc32c_generic", "crc32c_intel", "crc32_generic"}}
	if config.Programs {
		contents.Modules = append(contents.Modules, "9pnet_virtio", "9p", "overlay")
	}
	for _, program := range p.Programs() {
		_, err := own.Find(program.Name)
		if err == nil {
			contents.Programs = append(contents.Programs, program.Name)
		} else if config.Image == "" || !p.OnlyFormats(program.Name) {
			return initramfs.Image{}, fmt.Errorf("%s needs %s, which is not installed: %s", p.Name, program.Name, p.HowToGet(program))
		}
	}
	image, err := initramfs.Build(ctx, c, contents)
	if errors.As(err, new(*kernel.MissingModuleError)) && p.Setup != "" {
		err = fmt.Errorf("%w: %s", err, p.Setup)
	}
	return image, err
}
