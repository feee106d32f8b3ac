package baseimage

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/powercut/powercut/internal/host/cache"
	"github.com/powercut/powercut/snapshots"
)

// openQcow2 opens the conversion of the qcow2 image at path to a format.
func openQcow2(ctx context.Context, c *cache.Cache, path string, format snapshots.Format) (*Image, error) {
	files, err := chainOf(ctx, path)
	if err != nil {
		return nil, err
	}
	key, err := identify(files)
	if err != nil {
		return nil, unusable(path, err)
	}
	convert, openConverted := flatten, openRaw
	if format == snapshots.Qcow2 {
		convert, openConverted = flattenAndPack, OpenPacked
	}
	const kind, kept = "images", 16
	name := "disk." + string(format)
	dir, err := c.Entry(ctx, kind, cache.KeyOf(key.String(), name), func(dir string) error {
		c.Trim(kind, kept-1)
		return convert(ctx, path, filepath.Join(dir, name))
	})
	if err != nil {
		return nil, err
	}
	img, err := openConverted(filepath.Join(dir, name))
	if err != nil {
		return nil, fmt.Errorf("open the cached conversion of %s: %w", path, err)
	}
	img.ID = key.String()
	return img, nil
}

// chainOf lists every file that the content of the qcow2 image at path comes from.
func chainOf(ctx context.Context, path string) ([]string, error) {
	out, err := qemuImg(ctx, "info", "--backing-chain", "--output=json", "-f", "qcow2", path)
	if _, refused := errors.AsType[qemuImgError](err); refused {
		return nil, unusable(path, err)
	}
	if err != nil {
		return nil, err
	}
	var chain []struct {
		Filename string `json:"filename"`
		Size     int64  `json:"virtual-size"`
		Specific struct {
			Data struct {
				DataFile string `json:"data-file"`
			} `json:"data"`
		} `json:"format-specific"`
	}
	if err := json.Unmarshal(out, &chain); err != nil {
		return nil, fmt.Errorf("read what qemu-img says of %s: %w", path, err)
	}
	if len(chain) == 0 || chain[0].Size == 0 {
		return nil, unusable(path, errors.New("it is empty"))
	}
	var files []string
	for _, layer := range chain {
		files = append(files, layer.Filename)
		if data := layer.Specific.Data.DataFile; data != "" {
			files = append(files, data)
		}
	}
	return files, nil
}

func flatten(ctx context.Context, path, raw string) error {
	_, err := qemuImg(ctx, "convert", "-f", "qcow2", "-O", "raw", path, raw)
	// The exit status does not tell a damaged or encrypted image from a full disk.
	if r, ok := errors.AsType[qemuImgError](err); ok &&
		(strings.Contains(string(r), "error while reading") || strings.Contains(string(r), "Could not open '"+path)) {
		return unusable(path, err)
	}
	if err != nil {
		return fmt.Errorf("convert %s to a raw image in the cache: %w", path, cache.ProgramError(err))
	}
	// The recorder tells formats apart by their first bytes.
	if err := CheckRaw(raw); errors.Is(err, ErrUnusable) {
		return unusable(path, errors.New("its disk holds another qcow2 image"))
	} else if err != nil {
		return err
	}
	return os.Chmod(raw, 0o444)
}

func flattenAndPack(ctx context.Context, path, packed string) error {
	raw := packed + ".raw"
	if err := flatten(ctx, path, raw); err != nil {
		return err
	}
	flat, err := openRaw(raw)
	if err != nil {
		return err
	}
	return errors.Join(Pack(packed, flat), flat.Close(), os.Remove(raw))
}

// A qemuImgError is what qemu-img said when it ran and failed.
type qemuImgError string

func (r qemuImgError) Error() string { return string(r) }

func qemuImg(ctx context.Context, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "qemu-img", args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
	out, err := cmd.Output()
	exit, ran := errors.AsType[*exec.ExitError](err)
	switch {
	case err == nil:
		return out, nil
	case ctx.Err() != nil:
		return nil, context.Cause(ctx)
	case errors.Is(err, exec.ErrNotFound):
		return nil, fmt.Errorf("a qcow2 image needs qemu-img, from the package qemu-utils: %w", err)
	case ran && exit.Exited():
		return nil, qemuImgError(bytes.TrimSpace(exit.Stderr))
	}
	return nil, fmt.Errorf("qemu-img: %w", err)
}
