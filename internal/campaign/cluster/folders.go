package cluster

import (
	"archive/tar"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/powercut/powercut/internal/campaign/work"
	"github.com/powercut/powercut/internal/host/cache"
	"github.com/powercut/powercut/internal/report"
)

// maxFolder bounds a kept folder on its way to the coordinator.
const maxFolder = 64 << 30

// folders returns the places in an outcome that name a kept folder.
func folders(o *work.Outcome) (dirs []*string) {
	if o.Verdict == nil {
		return nil
	}
	for i := range o.Verdict.Findings {
		if dir := &o.Verdict.Findings[i].Dir; *dir != "" {
			dirs = append(dirs, dir)
		}
	}
	if dir := &o.Verdict.StatesDir; *dir != "" {
		dirs = append(dirs, dir)
	}
	return dirs
}

// sendFolders moves the folders of a result to the object store, as tar archives.
func (q *Queue) sendFolders(ctx context.Context, c *cache.Cache, r *result) error {
	for _, dir := range folders(&r.Outcome) {
		sum, err := q.sendFolder(ctx, c, *dir)
		if err := errors.Join(err, os.RemoveAll(*dir)); err != nil {
			return err
		}
		r.Folders = append(r.Folders, sum)
	}
	return nil
}

func (q *Queue) sendFolder(ctx context.Context, c *cache.Cache, dir string) (Digest, error) {
	f, err := c.Temp()
	if err != nil {
		return "", err
	}
	defer f.Close()
	archive := tar.NewWriter(f)
	if err := errors.Join(archive.AddFS(os.DirFS(dir)), archive.Close()); err != nil {
		return "", err
	}
	size, err := f.Seek(0, io.SeekCurrent)
	if err != nil {
		return "", err
	}
	return q.put(ctx, io.NewSectionReader(f, 0, size))
}

// receiveFolders unpacks the folders of a result in out, and makes the outcome name them there.
func (q *Queue) receiveFolders(ctx context.Context, c *cache.Cache, r *result, out string) error {
	dirs := folders(&r.Outcome)
	if len(dirs) != len(r.Folders) {
		return damaged{errors.New("a result lacks its folders")}
	}
	var renames []string
	for i, dir := range dirs {
		here, err := q.receiveFolder(ctx, c, r.Folders[i], out, filepath.Base(*dir))
		if err != nil {
			return err
		}
		renames, *dir = append(renames, *dir+"\n", here+"\n"), here
	}
	r.Outcome.Text = strings.NewReplacer(renames...).Replace(r.Outcome.Text)
	for _, sum := range r.Folders {
		q.forget(ctx, sum)
	}
	return nil
}

func (q *Queue) receiveFolder(
	ctx context.Context, c *cache.Cache, sum Digest, out, name string,
) (dir string, err error) {
	if !filepath.IsLocal(name) || strings.HasPrefix(name, ".") || len(name) > 200 {
		return "", damaged{fmt.Errorf("%.80q is no name for a folder", name)}
	}
	f, err := c.Temp()
	if err != nil {
		return "", err
	}
	defer f.Close()
	if err := q.getFile(ctx, sum, maxFolder, f); err != nil {
		return "", err
	}
	dir, err = report.NewFolder(out, name)
	if err != nil {
		return "", err
	}
	if err := unpack(tar.NewReader(f), dir); err != nil {
		return "", errors.Join(err, os.RemoveAll(dir))
	}
	return dir, nil
}

// unpack takes only files and folders, and only below dir.
func unpack(archive *tar.Reader, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	for {
		header, err := archive.Next()
		switch {
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return damaged{err}
		case !filepath.IsLocal(header.Name) || header.Typeflag != tar.TypeDir && header.Typeflag != tar.TypeReg:
			return damaged{fmt.Errorf("%.80q is no plain file within its folder", header.Name)}
		case header.Typeflag == tar.TypeDir:
			err = root.MkdirAll(header.Name, 0o777)
		default:
			var f *os.File
			f, err = root.OpenFile(header.Name, os.O_WRONLY|os.O_CREATE|os.O_EXCL,
				fs.FileMode(header.Mode).Perm()|0o400)
			if err == nil {
				_, err = f.ReadFrom(archive)
				err = errors.Join(err, f.Close())
			}
		}
		if err != nil {
			return err
		}
	}
}
