package qemuhook

import (
	"encoding/json"
	"fmt"
	"os"

	"github.com/powercut/powercut/snapshots"
)

// A blockNode is the part of QEMU's BlockdevOptions that is used here. QEMU's defaults hold for what is left out.
type blockNode struct {
	Driver  string     `json:"driver"`
	Discard string     `json:"discard,omitempty"`
	File    *blockNode `json:"file,omitempty"`
	Backing *blockNode `json:"backing,omitempty"` // of qcow2

	*hostFile  // of file and host_device
	*logFilter // of blklogwrites
}

type hostFile struct {
	Filename string `json:"filename"`
	ReadOnly bool   `json:"read-only"`
	Locking  string `json:"locking"`
	Cache    struct {
		NoFlush bool `json:"no-flush"`
		Direct  bool `json:"direct"`
	} `json:"cache"`
}

type logFilter struct {
	Log        *blockNode `json:"log"`
	SectorSize int        `json:"log-sector-size"`
	// SuperInterval is the number of entries after which the log's count of them is updated.
	SuperInterval int `json:"log-super-update-interval,omitempty"`
}

// Filename returns what a QEMU can open, in place of a file, as a fresh overlay of base whose requests are logged.
// base is a raw image, or qcow2 with no backing file. overlay and log are empty files, which need no name
// and must stay open meanwhile. The log is whole after each write, however that QEMU ends.
func Filename(base, overlay, log *os.File) (string, error) {
	graph, err := hookGraph(base, overlay, log)
	if err != nil {
		return "", err
	}
	options, err := json.Marshal(blockNode{Driver: "raw", File: graph})
	return "json:" + string(options), err
}

// hookGraph makes overlay an empty qcow2 image, and returns the logging filter with the nodes below it.
func hookGraph(base, overlay, log *os.File) (*blockNode, error) {
	format, size, err := snapshots.FormatOf(base)
	if err != nil {
		return nil, err
	}
	if err := snapshots.WriteEmptyLayer(overlay, size); err != nil {
		return nil, err
	}
	backing := &blockNode{Driver: string(format), File: fileNode(base)}
	backing.File.ReadOnly = true
	return &blockNode{
		Driver:    "blklogwrites",
		Discard:   "unmap",
		File:      &blockNode{Driver: "qcow2", Discard: "unmap", File: fileNode(overlay), Backing: backing},
		logFilter: &logFilter{Log: fileNode(log), SectorSize: logSector, SuperInterval: 1},
	}, nil
}

// fileNode lets QEMU open a file through this process's descriptor, so the file needs no name.
func fileNode(f *os.File) *blockNode {
	path := fmt.Sprintf("/proc/%d/fd/%d", os.Getpid(), f.Fd())
	node := &blockNode{Driver: "file", hostFile: &hostFile{Filename: path, Locking: "off"}}
	// No power failure of the host is simulated, so QEMU need not sync the file.
	node.Cache.NoFlush = true
	info, err := f.Stat()
	if err == nil && info.Mode()&os.ModeDevice != 0 {
		node.Driver = "host_device"
	}
	return node
}
