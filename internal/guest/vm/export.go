package vm

import (
	"errors"
	"fmt"
)

// exportFailure returns the host's failure to serve the exported disk. QEMU passes read errors on that disk to the
// guest, since some are made on purpose, so a call during which the host failed must not be believed.
// answered says that QEMU is alive, and so has not ended the connection itself.
func (g *Guest) exportFailure(answered bool) error {
	err := g.Export.Failure()
	if err == nil && answered {
		select {
		case cause := <-g.served:
			g.served <- cause
			err = errors.Join(errors.New("the connection has ended"), cause)
		default:
		}
	}
	if err != nil {
		return fmt.Errorf("serving a disk to the guest: %w", err)
	}
	return nil
}
