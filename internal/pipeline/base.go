package pipeline

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/powercut/powercut/internal/baseimage"
	"github.com/powercut/powercut/internal/cache"
	"github.com/powercut/powercut/snapshots"
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/verifier"
)

const (
	sectorSize = 512
	cannotRun  = 127 // the exit code of a program whose libraries do not load
)

func openImage(ctx context.Context, c *cache.Cache, path string) (*baseimage.Image, error) {
	image, err := baseimage.OpenSmall(ctx, c, path)
	if errors.Is(err, baseimage.ErrUnusable) {
		return nil, InputError{err}
	}
	if err == nil && (image.Size() == 0 || image.Size()%sectorSize != 0) {
		image.Close()
		return nil, InputError{fmt.Errorf("%s is no disk image: its %d bytes are not a whole number of sectors", path, image.Size())}
	}
	return image, err
}

// format returns the result of mkfs, which runs in a guest once for each set of options.
// The disk has been used before, so a block that the file system shows without having written it is not zeros.
func (s *Session) format(ctx context.Context) (*baseimage.Image, error) {
	const name = "image.qcow2"
	p := s.config.Profile
	key := cache.KeyOf(slices.Concat([]string{name, s.root.String(), fmt.Sprint(p.DiskSize)}, p.Mkfs.Args, p.Mkfs.Env)...)
	dir, err := s.cache.Entry(ctx, baseKind, key, func(dir string) error {
		return s.with(ctx, func(g *guest) error {
			g.Load(tree.OldDisk{})
			g.IgnoreDiscards()
			exit, output, err := g.run(ctx, p.Mkfs, workloadClock)
			if err != nil {
				return err
			}
			if !slices.Contains(p.Mkfs.Clean, exit) {
				err := fmt.Errorf("%s exits with %d:\n%s", strings.Join(p.Mkfs.Args, " "), exit, strings.TrimSpace(output))
				if exit < 0 || exit == cannotRun {
					return err
				}
				return InputError{err}
			}
			return baseimage.Pack(filepath.Join(dir, name), g.disk(p.DiskSize))
		})
	})
	if err != nil {
		return nil, err
	}
	return baseimage.OpenPacked(filepath.Join(dir, name))
}

// disk returns the exported disk, of a size, with all that the guest has written to it.
func (g *guest) disk(size int64) snapshots.Image {
	return io.NewSectionReader(g.After(g.Writes()), 0, size)
}

// checkBase recovers the base image. What is wrong there, with no crash, is a wrong option or image and no finding.
func (s *Session) checkBase(ctx context.Context) error {
	p := s.config.Profile
	key := cache.KeyOf(slices.Concat([]string{s.identity, p.RecoverOptions, p.CheckOptions, fmt.Sprint(s.config.FsckFirst, p.Steps)}, p.Check.Args, p.Repair.Args)...)
	_, err := s.cache.Entry(ctx, checkedKind, key, func(string) error {
		outcome, _, err := s.recover(ctx, s.base, verifier.Plan{Profile: p, FsckFirst: s.config.FsckFirst})
		if err != nil || len(outcome.Findings) == 0 {
			return err
		}
		f := outcome.Findings[0]
		return InputError{fmt.Errorf("the %s image fails before any workload has run, so check the options and the image: %s\n%s",
			p.Name, f.Title, strings.Join(f.Words, "\n"))}
	})
	return err
}
