package cache

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
)

// Key identifies an entry by everything that it was made from.
type Key [sha256.Size]byte

// KeyOf hashes a list of strings. Where one part ends and the next begins is part of the key.
func KeyOf(parts ...string) Key {
	h := sha256.New()
	for _, part := range parts {
		h.Write(binary.BigEndian.AppendUint64(nil, uint64(len(part))))
		h.Write([]byte(part))
	}
	return Key(h.Sum(nil))
}

// String returns the key in hexadecimal.
func (k Key) String() string { return hex.EncodeToString(k[:]) }

// FileStamp identifies a file's contents without reading them, by its absolute
// path, size, modification time and inode. It follows symbolic links.
func FileStamp(path string) (string, error) {
	path, err := filepath.Abs(path)
	if err != nil {
		return "", err
	}
	info, err := os.Stat(path)
	if err != nil {
		return "", err
	}
	inode := info.Sys().(*syscall.Stat_t).Ino
	return fmt.Sprintf("%q %d %d %d", path, info.Size(), info.ModTime().UnixNano(), inode), nil
}
