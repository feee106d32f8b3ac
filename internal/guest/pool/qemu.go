package pool

import (
	"context"
	"errors"
	"os"

	"github.com/powercut/powercut/internal/guest/protocol"
	"github.com/powercut/powercut/internal/guest/vm"
	"github.com/powercut/powercut/internal/host/baseimage"
	"github.com/powercut/powercut/internal/host/cache"
	"github.com/powercut/powercut/qemuhook"
	"github.com/powercut/powercut/statex"
)

// A qemuMachine is the Machine that runs a real kernel.
type qemuMachine struct {
	*vm.Guest
	*qemuhook.Export
	cache *cache.Cache
}

// A qemuLog keeps the recorded disk and its log in the cache's temporary files.
type qemuLog struct {
	*qemuhook.Recorder
	guest        *vm.Guest
	overlay, log *os.File
}

func (m qemuMachine) Record(ctx context.Context, base *baseimage.Image) (Log, error) {
	overlay, overlayErr := m.cache.Temp()
	log, logErr := m.cache.Temp()
	l := &qemuLog{guest: m.Guest, overlay: overlay, log: log}
	err := errors.Join(overlayErr, logErr)
	if err == nil {
		l.Recorder, err = qemuhook.Record(ctx, m.Monitor(), string(protocol.Recorded), base.File, overlay, log)
		err = l.explain(ctx, err)
	}
	if err != nil {
		l.Close()
		return nil, err
	}
	return l, nil
}

func (l *qemuLog) Stop(ctx context.Context) ([]statex.Entry, error) {
	entries, err := l.Recorder.Stop(ctx)
	return entries, l.explain(ctx, err)
}

func (l *qemuLog) explain(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	return l.guest.Explain(ctx, err)
}

func (l *qemuLog) Close() {
	l.overlay.Close()
	l.log.Close()
}
