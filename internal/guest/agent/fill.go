package agent

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/tree"
)

// fillDisk reserves all free space past the end of a file, in ever smaller pieces.
// There are few sizes, since each call that finds no space may cost a commit.
func fillDisk(fd int) error {
	var space unix.Statfs_t
	var stat unix.Stat_t
	if err := errors.Join(unix.Fstatfs(fd, &space), unix.Fstat(fd, &stat)); err != nil {
		return err
	}
	// The limit ends the loop where fallocate reserves nothing.
	end := roundUp(stat.Size)
	limit := end + 2*int64(space.Blocks)*space.Bsize
	for piece := int64(16 << 20); piece >= tree.BlockSize && end < limit; {
		switch err := unix.Fallocate(fd, unix.FALLOC_FL_KEEP_SIZE, end, piece); {
		case err == nil:
			end += piece
		case errors.Is(err, unix.ENOSPC), errors.Is(err, unix.EDQUOT):
			piece /= 16
		default:
			return err
		}
	}
	return nil
}
