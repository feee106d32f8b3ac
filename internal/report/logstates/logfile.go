package logstates

import (
	"errors"
	"fmt"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/qemuhook"
	"github.com/powercut/powercut/statex"
)

// logFile is a parsed log, whose entries' data is valid until close.
type logFile struct {
	entries []statex.Entry
	cutOff  uint64 // how many entries the log counts and lacks
	mapping []byte // nil if the log was read into memory
}

func openLog(path string) (*logFile, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, fmt.Errorf("cannot read the log: %w", err)
	}
	defer func() { _ = f.Close() }() // only read from, and a mapping outlives it

	log := &logFile{mapping: mapFile(f)}
	raw := log.mapping
	if raw == nil {
		raw, err = readStream(f)
		if err != nil {
			return nil, fmt.Errorf("cannot read the log %s: %w", path, err)
		}
	}
	log.entries, err = qemuhook.ParseLog(raw)
	if cut, ok := errors.AsType[*qemuhook.CutOffError](err); ok && len(log.entries) > 0 {
		log.cutOff = cut.Entries
	} else if err != nil {
		return nil, errors.Join(fmt.Errorf("%s: %w", path, err), log.close())
	}
	return log, nil
}

// mapFile maps a file or a block device, which can be far larger than memory. It returns nil
// for what cannot be mapped, such as a pipe, and leaves that to be read from its start.
func mapFile(f *os.File) []byte {
	size, err := f.Seek(0, io.SeekEnd)
	if err != nil {
		return nil
	}
	if _, err := f.Seek(0, io.SeekStart); err != nil {
		return nil
	}
	mapping, err := unix.Mmap(int(f.Fd()), 0, int(size), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil
	}
	return mapping
}

// readStream has a limit so that an endless source cannot use up the machine's memory.
func readStream(r io.Reader) ([]byte, error) {
	const limit = 1 << 30
	raw, err := io.ReadAll(io.LimitReader(r, limit+1))
	if len(raw) > limit {
		return nil, errors.New("a log that comes through a pipe may have 1 GiB at most; save it to a file")
	}
	return raw, err
}

func (l *logFile) close() error {
	if l.mapping == nil {
		return nil
	}
	return unix.Munmap(l.mapping)
}
