package doctor

import (
	"errors"
	"slices"
	"strings"

	"github.com/powercut/powercut/internal/host/initramfs"
	"github.com/powercut/powercut/internal/host/kernel"
	"github.com/powercut/powercut/specs"
)

// Lack is something that a file system needs and does not have.
type Lack struct {
	What string `json:"what"`
	Fix  string `json:"fix"`
}

// Lacks lists what keeps a file system from running on this machine with a kernel.
// fromImage says that no mkfs is needed.
func Lacks(profile *specs.Profile, k *kernel.Kernel, fromImage bool) ([]Lack, error) {
	lacks := []Lack{}
	_, missing := programsOf(profile)
	needed := slices.DeleteFunc(slices.Clone(missing), func(p specs.Program) bool {
		return profile.OnlyFormats(p.Name)
	})
	if fromImage {
		missing = needed
	}
	if len(missing) > 0 {
		lack := Lack{"not found: " + namesOf(missing), profile.HowToGet(missing...)}
		if len(needed) == 0 {
			lack.Fix += "; or start from --image"
		}
		lacks = append(lacks, lack)
	}
	k, err := k.With(initramfs.Own(profile.Root).ModuleDirs())
	if err != nil {
		return nil, err
	}
	build := "powercut kernel build --fs " + profile.Name + ", then --kernel powercut-kernel"
	for _, module := range profile.Modules {
		switch err := k.Has(module); {
		case errors.As(err, new(*kernel.MissingModuleError)) && profile.Setup != "":
			lacks = append(lacks, Lack{"Linux " + k.Release + " has no module " + module, profile.Setup})
		case errors.As(err, new(*kernel.MissingModuleError)):
			lacks = append(lacks, Lack{"Linux " + k.Release + " has no module " + module, build})
		case errors.Is(err, kernel.ErrBadKernel):
			lacks = append(lacks,
				Lack{err.Error(), "build the module for this kernel, or choose its own with --kernel"})
		case err != nil:
			return nil, err
		}
	}
	for _, option := range profile.NeedsConfig {
		if on, known := k.Enables(option); known && !on {
			lacks = append(lacks, Lack{"Linux " + k.Release + " is built without " + option, build})
		} else if !known {
			lacks = append(lacks, Lack{"Linux " + k.Release + " is not known to be built with " + option, build})
		}
	}
	return lacks, nil
}

// programsOf returns the files of the programs that are there, or the names of the spec's scripts.
func programsOf(profile *specs.Profile) (found []string, missing []specs.Program) {
	for _, p := range profile.Programs() {
		switch path, err := initramfs.Own(profile.Root).Find(p.Name); {
		case err != nil:
			missing = append(missing, p)
		case path == "":
			found = append(found, p.Name)
		default:
			found = append(found, path)
		}
	}
	return found, missing
}

func namesOf(programs []specs.Program) string {
	var names []string
	for _, p := range programs {
		names = append(names, p.Name)
	}
	return strings.Join(names, ", ")
}
