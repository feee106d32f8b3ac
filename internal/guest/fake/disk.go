package fake

import (
	"context"
	"io"
	"slices"

	"github.com/powercut/powercut/statex"
)

const blockSize = statex.BlockSize

// A disk is an image under the log of what has been written to it. It is the pool.Log of a recording too.
type disk struct {
	now   statex.Overlay
	log   []statex.Entry
	reads []int64
}

func newDisk(image io.ReaderAt) *disk {
	return &disk{now: statex.Overlay{Below: image, Blocks: map[int64][]byte{}}}
}

func (d *disk) read(number int64) []byte {
	if d.now.Blocks[number] == nil && !slices.Contains(d.reads, number) {
		d.reads = append(d.reads, number)
	}
	data := make([]byte, blockSize)
	if _, err := d.now.ReadAt(data, number*blockSize); err != nil {
		panic(err) // fakefs stays within its disk, and a test's images are readable
	}
	return data
}

// write pads data to a block.
func (d *disk) write(number int64, data []byte) {
	block := make([]byte, blockSize)
	copy(block, data)
	d.now.Blocks[number] = block
	d.log = append(d.log, statex.Entry{Kind: statex.Write, Offset: number * blockSize, Length: blockSize, Data: block})
}

func (d *disk) flush() { d.log = append(d.log, statex.Entry{Kind: statex.Flush}) }

func (d *disk) writes() []statex.Entry {
	return slices.DeleteFunc(slices.Clone(d.log), func(e statex.Entry) bool { return e.Kind != statex.Write })
}

func (d *disk) Mark(label string) error {
	d.log = append(d.log, statex.Entry{Kind: statex.Mark, Label: label})
	return nil
}

func (d *disk) Stop(context.Context) ([]statex.Entry, error) {
	end := len(d.log)
	for end > 0 && d.log[end-1].Kind != statex.Mark {
		end--
	}
	return d.log[:end:end], nil
}

func (*disk) Close() {}
