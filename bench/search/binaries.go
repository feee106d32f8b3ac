package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/powercut/powercut/bench/internal/results"
)

// baselineCommit is the release that the ratios refer to.
const baselineCommit = "d593140"

// installBinaries puts the binary of each arm in the folder, under its digest, and returns the digests.
// So a run does not notice when the tree or the given files change.
func installBinaries(ctx context.Context, o options) (map[results.Arm]string, error) {
	scratch, err := os.MkdirTemp("", "powercut-bench")
	if err != nil {
		return nil, err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	digests := map[results.Arm]string{}
	for _, arm := range o.arms {
		path := o.current
		switch {
		case arm == results.Baseline && o.baseline != "":
			path = o.baseline
		case arm == results.Baseline:
			path, err = buildBaseline(ctx, scratch)
		case o.current == "":
			path = filepath.Join(scratch, "current")
			err = build(ctx, ".", path)
			o.current = path
		}
		if err == nil {
			digests[arm], err = install(path, o.out)
		}
		if err != nil {
			return nil, fmt.Errorf("the binary of the arm %s: %w", arm, err)
		}
	}
	return digests, nil
}

func buildBaseline(ctx context.Context, scratch string) (string, error) {
	archive, path := filepath.Join(scratch, "source.tar"), filepath.Join(scratch, "baseline")
	if err := execute(ctx, ".", "git", "archive", "--prefix=source/", "--output", archive, baselineCommit); err != nil {
		return "", fmt.Errorf("%w\nfetch the whole history, or give -baseline", err)
	}
	if err := execute(ctx, scratch, "tar", "-xf", archive); err != nil {
		return "", err
	}
	return path, build(ctx, filepath.Join(scratch, "source"), path)
}

// build stamps no commit, so the same source always gives the same digest.
func build(ctx context.Context, source, path string) error {
	progress("building %s", filepath.Base(path))
	return execute(ctx, source, "go", "build", "-trimpath", "-buildvcs=false", "-ldflags=-s -w", "-o", path,
		"./cmd/powercut")
}

func execute(ctx context.Context, dir, name string, args ...string) error {
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		return fmt.Errorf("%s: %w\n%s", cmd, err, output)
	}
	return nil
}

func binaryPath(out, digest string) string { return filepath.Join(out, "bin", digest) }

func install(path, out string) (digest string, err error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256(content)
	digest = fmt.Sprintf("%x", sum[:6])
	to := binaryPath(out, digest)
	if err := os.MkdirAll(filepath.Dir(to), 0o777); err != nil {
		return "", err
	}
	if err := os.WriteFile(to+".part", content, 0o777); err != nil {
		return "", err
	}
	return digest, os.Rename(to+".part", to)
}
