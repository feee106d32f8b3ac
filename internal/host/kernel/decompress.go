package kernel

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"

	"github.com/klauspost/compress/zstd"

	"github.com/powercut/powercut/internal/host/cache"
)

const (
	gzipMagic = "\x1f\x8b"
	xzMagic   = "\xfd7zXZ\x00"
	zstdMagic = "\x28\xb5\x2f\xfd"
)

// decompress undoes gzip, xz or zstd, and returns any other data as it is.
func decompress(data []byte) ([]byte, error) {
	switch {
	case bytes.HasPrefix(data, []byte(gzipMagic)):
		r, err := gzip.NewReader(bytes.NewReader(data))
		if err != nil {
			return nil, err
		}
		return io.ReadAll(r)
	case bytes.HasPrefix(data, []byte(zstdMagic)):
		r, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1))
		if err != nil {
			return nil, err
		}
		defer r.Close()
		return r.DecodeAll(data, nil)
	case bytes.HasPrefix(data, []byte(xzMagic)):
		// This runs the program xz, because a kernel image needs its x86 filter.
		cmd := exec.Command("xz", "--decompress", "--stdout")
		cmd.Stdin = bytes.NewReader(data)
		return output(cmd, "xz-utils")
	default:
		return data, nil
	}
}

// output runs a program of the Debian package pkg and returns what it prints.
func output(cmd *exec.Cmd, pkg string) ([]byte, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	out, err := cmd.Output()
	if err != nil {
		return nil, commandError(cmd, pkg, err, stderr.String())
	}
	return out, nil
}

func commandError(cmd *exec.Cmd, pkg string, err error, stderr string) error {
	if errors.Is(err, exec.ErrNotFound) {
		return fmt.Errorf("%w; install it with: sudo apt-get install %s", err, pkg)
	}
	return cache.ProgramError(fmt.Errorf("%s: %w: %s", cmd.Args[0], err, strings.TrimSpace(stderr)))
}
