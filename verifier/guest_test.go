package verifier_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"strings"
	"syscall"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/statex"
	"github.com/powercut/powercut/tree"
)

// The blocks of a fakeGuest's disk, by the step that reads them.
const (
	journalBlock int64 = iota + 1 // mount, which also clears it
	inodeBlock                    // walk
	fileBlock                     // walk: the contents of foo
	bitmapBlock                   // probe, which also writes it
	checkedBlock                  // checker
	cleanBlock                    // unmount
)

const fooSize = 100

func filledWith(b byte) []byte { return bytes.Repeat([]byte{b}, statex.BlockSize) }

// diskWith has a dirty journal, a file of 0xaa, and 0xbb in the given blocks.
func diskWith(changed ...int64) statex.Overlay {
	disk := statex.Overlay{Blocks: map[int64][]byte{journalBlock: filledWith(1), fileBlock: filledWith(0xaa)}}
	for _, number := range changed {
		disk.Blocks[number] = filledWith(0xbb)
	}
	return disk
}

// A reaction is what a fakeGuest does at one call, beyond the usual.
type reaction struct {
	errno  syscall.Errno
	err    error
	log    string
	exit   int
	output string
	reads  []int64
	alter  func(*tree.Tree)
}

// A fakeGuest is a verifier.Guest whose file system holds one file, foo.
type fakeGuest struct {
	// reactions are by call and its count from 1, such as "mount 2".
	reactions map[string]reaction
	calls     []string

	counts map[string]int
	disks  []statex.Overlay // after each write
	reads  []int64
	log    []string
}

func (g *fakeGuest) Load(image io.ReaderAt) {
	g.calls, g.disks, g.reads = append(g.calls, "load"), []statex.Overlay{{Below: image}}, nil
}

func (g *fakeGuest) Reads() (reads []int64)     { reads, g.reads = g.reads, nil; return reads }
func (g *fakeGuest) KernelLog() (log []string)  { log, g.log = g.log, nil; return log }
func (g *fakeGuest) Writes() int                { return len(g.disks) - 1 }
func (g *fakeGuest) After(n int) statex.Overlay { return g.disks[n] }

func (g *fakeGuest) read(number int64) []byte {
	disk, data := g.After(g.Writes()), filledWith(0)
	if disk.Blocks[number] == nil {
		g.reads = append(g.reads, number)
	}
	if _, err := disk.ReadAt(data, number*statex.BlockSize); err != nil {
		panic(err)
	}
	return data
}

func (g *fakeGuest) write(number int64, fill byte) {
	last, blocks := g.After(g.Writes()), map[int64][]byte{}
	for n, data := range last.Blocks {
		blocks[n] = data
	}
	blocks[number] = filledWith(fill)
	g.disks = append(g.disks, statex.Overlay{Below: last.Below, Blocks: blocks})
}

func (g *fakeGuest) call(name, detail string) reaction {
	if g.counts == nil {
		g.counts = map[string]int{}
	}
	g.counts[name]++
	g.calls = append(g.calls, name+detail)
	r := g.reactions[fmt.Sprint(name, " ", g.counts[name])]
	if r.log != "" {
		g.log = append(g.log, r.log)
	}
	for _, number := range r.reads {
		g.read(number)
	}
	return r
}

func (g *fakeGuest) answer(name, detail string) (*tree.Fault, error) {
	r := g.call(name, detail)
	if r.errno != 0 {
		return &tree.Fault{Call: name, Errno: r.errno}, nil
	}
	return nil, r.err
}

// Mount replays a dirty journal in two writes, unless told not to.
func (g *fakeGuest) Mount(_ context.Context, options string) (*tree.Fault, error) {
	if g.read(journalBlock)[0] != 0 && !strings.Contains(options, "noload") {
		g.write(journalBlock, 2)
		g.write(journalBlock, 0)
	}
	if options != "" {
		options = "(" + options + ")"
	}
	return g.answer("mount", options)
}

func (g *fakeGuest) Walk(context.Context) (*tree.Tree, error) {
	r := g.call("walk", "")
	g.read(inodeBlock)
	t := treeWithFoo(g.read(fileBlock)[:fooSize])
	if r.alter != nil {
		r.alter(t)
	}
	return t, r.err
}

func treeWithFoo(data []byte) *tree.Tree {
	root, foo := newNode(tree.Directory, syscall.S_IFDIR|0o755), newNode(tree.File, syscall.S_IFREG|0o644)
	root.entries["foo"], foo.data = "foo", data
	t := volume{rootID: root, "foo": foo}.tree()
	t.Inodes["foo"].Number, t.Inodes["foo"].Plain = 12, []tree.Extent{{Disk: fileBlock, Count: 1}}
	return t
}

func (g *fakeGuest) Protect(context.Context) (*tree.Fault, error) { return g.answer("protect", "") }

func (g *fakeGuest) Probe(context.Context) (*tree.Fault, error) {
	g.read(bitmapBlock)
	g.write(bitmapBlock, 3)
	g.write(fileBlock, 0)
	return g.answer("probe", "")
}

func (g *fakeGuest) Unmount(context.Context) (*tree.Fault, error) {
	g.read(cleanBlock)
	return g.answer("unmount", "")
}

func (g *fakeGuest) Run(_ context.Context, command specs.Command) (int, string, error) {
	name := "check"
	if strings.Contains(strings.Join(command.Args, " "), " -y") {
		name = "repair"
	}
	g.read(checkedBlock)
	r := g.call(name, "")
	return r.exit, r.output, r.err
}
