package tree

import "bytes"

// oldContents is repeated in every sector that neither mkfs nor a workload has written. It is the same in all
// blocks, so that images stay small, and it has the period of a workload's data, so that a Block stays small.
// The zero is the common mark for the end of a directory. A file system with no journal may point at a new
// directory's block before it is written, and would otherwise get a block full of names in every workload.
// Saved findings depend on these bytes: they never change.
const oldContents = "\x00OLDDISK"

// OldBlock returns a block of a file that shows what the disk held before mkfs.
func OldBlock(index int64) Block { return Block{Index: index, Pattern: []byte(oldContents)} }

// OldDisk is a disk of any size as it is before mkfs.
type OldDisk struct{}

// ReadAt implements io.ReaderAt.
func (OldDisk) ReadAt(p []byte, off int64) (int, error) {
	repeated := bytes.Repeat([]byte(oldContents), len(p)/period+2)
	return copy(p, repeated[off%period:]), nil
}
