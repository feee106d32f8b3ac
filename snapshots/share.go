package snapshots

import (
	"errors"
	"io"
	"os"
	"syscall"
)

// shareFile gives dst the content of the read-only file src: by link if it can, else by copying.
func shareFile(dst, src string, link func(src, dst string) error) error {
	err := link(src, dst)
	if err == nil {
		return nil
	}
	if !errors.Is(err, syscall.EMLINK) {
		return copyFile(dst, src)
	}
	// src has all the links that it can have, 65,000 on ext4. A copy replaces it, and takes the further links.
	fresh := src + ".new"
	if err := copyFile(fresh, src); err != nil {
		return err
	}
	if err := os.Rename(fresh, src); err != nil {
		return err
	}
	return link(src, dst)
}

func copyFile(dst, src string) error {
	in, err := os.Open(src)
	if err != nil {
		return err
	}
	err = createFile(dst, 0o444, func(out *os.File) error {
		_, err := io.Copy(out, in)
		return err
	})
	return errors.Join(err, in.Close())
}
