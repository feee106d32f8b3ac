package specs

import (
	"slices"

	"github.com/powercut/powercut/workload"
)

// OptionsFrom returns the options that a workload's header gives this file system. There are none if the
// header names only other file systems, whose options mean nothing here. A spec goes by its own name,
// and by those of the specs that it extends.
func (s *Spec) OptionsFrom(h workload.Header) Options {
	named := func(f *folder) bool { return slices.Contains(h.FS, f.name()) }
	if len(h.FS) > 0 && !slices.ContainsFunc(s.chain, named) {
		return Options{}
	}
	return Options{Mkfs: h.Mkfs, Mount: h.Mount, Disks: h.Disks}
}
