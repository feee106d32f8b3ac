// Package doctor checks that a machine has what powercut needs, and says how to get what it lacks.
package doctor

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/internal/host/accel"
	"github.com/powercut/powercut/internal/host/cache"
	"github.com/powercut/powercut/internal/host/initramfs"
	"github.com/powercut/powercut/internal/host/kernel"
	"github.com/powercut/powercut/specs"
)

// minFreeBytes is room for a kernel as it is unpacked, and a few saved VMs.
const minFreeBytes = 1 << 30

var qemuVersion = regexp.MustCompile(`version (\d+)\.(\d+)\S*`)

// Result is the outcome of one check.
type Result struct {
	Name   string `json:"name"`
	OK     bool   `json:"ok"`
	Detail string `json:"detail"`
	Fix    string `json:"fix,omitempty"` // set whenever something is missing
	// Optional says that only a rarely tested file system needs what is missing. OK is still true.
	Optional bool `json:"optional,omitempty"`
	// Damaged names a bad file for each damaged entry of the cache. OK is still true, since a run rebuilds them.
	Damaged []string `json:"damaged,omitempty"`
}

// Guest describes the guest that Check boots.
type Guest struct {
	Kernel string // as for kernel.Resolve
	Accel  string // as for accel.Choose
}

// Check examines the machine for the given file systems, and then boots, saves
// and restores a guest. It fetches the guest's kernel if that is not in the cache.
func Check(ctx context.Context, fileSystems []*specs.Profile, guest Guest) []Result {
	qemu := checkQEMU(ctx)
	results := []Result{
		qemu,
		checkPrograms("qemu-img", program{"qemu-img", "qemu-utils"}),
		checkPrograms("package tools", program{"apt-get", "apt"}, program{"dpkg-deb", "dpkg"},
			program{"xz", "xz-utils"}),
	}
	for _, profile := range fileSystems {
		results = append(results, checkFileSystem(profile))
	}
	kind, acceleration := checkAcceleration(guest.Accel)
	c, err := cache.Open()
	if err != nil {
		return append(results, badCache(err), acceleration, untriedGuest())
	}
	defer c.Close()
	stored := checkCache(ctx, c, minFreeBytes)
	k, resolved := checkKernel(ctx, c, guest.Kernel)
	results = append(results, stored, resolved, acceleration)
	if !qemu.OK || !stored.OK || !resolved.OK || !acceleration.OK {
		return append(results, untriedGuest())
	}
	return append(results, checkGuest(ctx, c, k, kind))
}

// program is an executable and the Debian package that has it, if that is known.
type program struct{ name, pkg string }

func checkPrograms(title string, programs ...program) Result {
	var found, missing, packages []string
	for _, p := range programs {
		if path, err := initramfs.LookPath(p.name); err == nil {
			found = append(found, path)
			continue
		}
		missing = append(missing, p.name)
		if p.pkg != "" && !slices.Contains(packages, p.pkg) {
			packages = append(packages, p.pkg)
		}
	}
	if len(missing) == 0 {
		return Result{Name: title, OK: true, Detail: strings.Join(found, ", ")}
	}
	fix := "put " + strings.Join(missing, " and ") + " in $PATH"
	if len(packages) > 0 {
		fix = "sudo apt-get install " + strings.Join(packages, " ")
	}
	return Result{Name: title, Detail: "not found: " + strings.Join(missing, ", "), Fix: fix}
}

func checkFileSystem(profile *specs.Profile) Result {
	found, missing := programsOf(profile)
	if len(missing) == 0 {
		return Result{Name: profile.Name, OK: true, Detail: strings.Join(found, ", ")}
	}
	return Result{Name: profile.Name, OK: profile.Optional, Optional: profile.Optional,
		Detail: "not found: " + namesOf(missing), Fix: profile.HowToGet(missing...)}
}

func checkQEMU(ctx context.Context) Result {
	qemu := program{"qemu-system-x86_64", "qemu-system-x86"}
	found := checkPrograms("qemu", qemu)
	if !found.OK {
		return found
	}
	path := found.Detail
	out, err := exec.CommandContext(ctx, path, "--version").Output()
	match := qemuVersion.FindStringSubmatch(string(out))
	if err != nil || match == nil {
		return Result{Name: "qemu", Detail: path + " --version gives no version",
			Fix: "sudo apt-get install --reinstall " + qemu.pkg}
	}
	major, _ := strconv.Atoi(match[1])
	minor, _ := strconv.Atoi(match[2])
	detail := path + ", " + match[0]
	if slices.Compare([]int{major, minor}, []int{7, 2}) < 0 {
		return Result{Name: "qemu", Detail: detail, Fix: "install QEMU 7.2 or later, as in Debian 12 and Ubuntu 24.04"}
	}
	return Result{Name: "qemu", OK: true, Detail: detail}
}

func checkCache(ctx context.Context, c *cache.Cache, minFree uint64) Result {
	probe, err := c.Temp()
	if err != nil {
		return badCache(err)
	}
	defer probe.Close()
	var disk unix.Statfs_t
	if err := unix.Fstatfs(int(probe.Fd()), &disk); err != nil {
		return badCache(fmt.Errorf("%s: %w", c.Dir(), err))
	}
	free := disk.Bavail * uint64(disk.Bsize)
	detail := fmt.Sprintf("%s, %.1f GiB free", c.Dir(), float64(free)/(1<<30))
	if free < minFree {
		return Result{Name: "cache", Detail: detail,
			Fix: fmt.Sprintf("make %d GiB free, or set POWERCUT_CACHE to a folder on another disk", minFree>>30)}
	}
	survey, err := c.Survey(ctx)
	if err != nil {
		return badCache(err)
	}
	result := Result{Name: "cache", OK: true, Detail: fmt.Sprintf("%s; entries: %d sound", detail, survey.Sound)}
	if survey.Unchecked > 0 {
		result.Detail += fmt.Sprintf(", %d without checksums", survey.Unchecked)
	}
	for _, damage := range survey.Damaged {
		result.Damaged = append(result.Damaged, damage.Error())
	}
	if len(result.Damaged) > 0 {
		result.Detail += fmt.Sprintf(", %d damaged", len(result.Damaged))
		result.Fix = "a run builds again the entries that it needs; their folders can be removed"
	}
	return result
}

func badCache(err error) Result {
	return Result{Name: "cache", Detail: err.Error(), Fix: "set POWERCUT_CACHE to a folder that you can write to"}
}

func checkKernel(ctx context.Context, c *cache.Cache, name string) (*kernel.Kernel, Result) {
	k, err := kernel.Resolve(ctx, c, name)
	if errors.Is(err, kernel.ErrBadKernel) {
		return nil, Result{Name: "kernel", Detail: err.Error(), Fix: "choose another with --kernel"}
	}
	if err != nil {
		fix := "check the network and apt's proxy, and sudo apt-get install debian-archive-keyring; or use --kernel"
		return nil, Result{Name: "kernel", Detail: err.Error(), Fix: fix}
	}
	return k, Result{Name: "kernel", OK: true, Detail: k.Release}
}

// checkAcceleration passes without KVM: emulation is only slower.
func checkAcceleration(flag string) (accel.Kind, Result) {
	kind, reason, err := accel.Choose(flag)
	if err != nil {
		return kind, Result{Name: "acceleration", Detail: err.Error(), Fix: "use --accel tcg"}
	}
	if kind == accel.KVM {
		return kind, Result{Name: "acceleration", OK: true, Detail: "KVM: " + reason}
	}
	return kind, Result{Name: "acceleration", OK: true, Detail: "software emulation (" + reason + ")"}
}
