package qemuhook

import "github.com/powercut/powercut/statex"

// overwrite puts p, or zeros for nil, in an overlay, which keeps p and the block of zeros.
// A block that is changed only in part is first fetched with read. No block is ever changed in place.
func overwrite(disk statex.Overlay, p []byte, at, length int64, zeros []byte,
	read func(block []byte, off int64) error) error {
	for off, end := at, at+length; off < end; {
		n := min(end-off, blockSize-off%blockSize)
		data := zeros[:n]
		if p != nil {
			data = p[off-at:][:n]
		}
		if n < blockSize {
			whole := make([]byte, blockSize)
			if err := read(whole, off-off%blockSize); err != nil {
				return err
			}
			copy(whole[off%blockSize:], data)
			data = whole
		}
		disk.Blocks[off/blockSize] = data
		off += n
	}
	return nil
}
