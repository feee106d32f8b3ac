package kernel

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A driver is a module that guests use whatever the file system under test.
type driver struct {
	module, option string
	// mark is a text in every kernel that has the driver built in: the name under which it registers.
	mark string
}

var drivers = []driver{
	{"virtio_pci", "CONFIG_VIRTIO_PCI", "virtio-pci\x00"},
	{"virtio_blk", "CONFIG_VIRTIO_BLK", "virtio_blk\x00"},
	{"virtio_console", "CONFIG_VIRTIO_CONSOLE", "virtio_console\x00"},
	{"9pnet_virtio", "CONFIG_NET_9P_VIRTIO", "9pnet_virtio\x00"},
	{"9p", "CONFIG_9P_FS", "9p\x00"},
	{"overlay", "CONFIG_OVERLAY_FS", "overlay\x00"},
}

// bootOptions are those without which the agent cannot start. They cannot be modules.
var bootOptions = []string{
	"CONFIG_BLK_DEV_INITRD", "CONFIG_BINFMT_ELF", "CONFIG_DEVTMPFS", "CONFIG_PROC_FS", "CONFIG_SYSFS",
	"CONFIG_FUTEX", "CONFIG_EPOLL", "CONFIG_PCI",
}

func driverOf(module string) (driver, bool) {
	i := slices.IndexFunc(drivers, func(d driver) bool { return d.module == module })
	if i < 0 {
		return driver{}, false
	}
	return drivers[i], true
}

// A configuration has the values of the options that are set. It is nil for a kernel that came without one.
type configuration map[string]string

func (k *Kernel) configuration() (configuration, error) {
	text, err := os.ReadFile(k.config)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, unreadable(err)
	}
	c := configuration{}
	for line := range strings.Lines(string(text)) {
		if name, value, ok := strings.Cut(strings.TrimSpace(line), "="); ok {
			c[name] = value
		}
	}
	return c, nil
}

// Enables reports whether an option such as CONFIG_X is on.
// known is false for a kernel that came without its configuration.
func (k *Kernel) Enables(option string) (on, known bool) {
	c, _ := k.configuration() // one that cannot be read is not known
	return c[option] == "y" || c[option] == "m", c != nil
}

// CheckGuest refuses a kernel that cannot run a guest with the named modules, and names every option that
// it lacks. Such a guest would have no way to tell the host. A kernel that cannot be examined passes.
func (k *Kernel) CheckGuest(modules []string) error {
	config, err := k.configuration()
	if err != nil {
		return err
	}
	var unset, unfound []string
	for _, option := range bootOptions {
		if config != nil && config[option] != "y" {
			unset = append(unset, option)
		}
	}
	missing, err := k.missingDrivers(modules, config)
	if err != nil {
		return err
	}
	for _, d := range missing {
		if config[d.option] == "m" {
			unfound = append(unfound, d.option)
		} else {
			unset = append(unset, d.option)
		}
	}
	switch {
	case len(unset) > 0 && config == nil && k.modules.layout == monolithic:
		return fmt.Errorf("%w: Linux %s does not have %s built in, and %s; "+
			"add its modules, build it with those options, or choose another with --kernel",
			ErrBadKernel, k.Release, strings.Join(unset, ", "), k.whereModulesAre())
	case len(unset) > 0:
		return fmt.Errorf("%w: Linux %s lacks %s, which a guest needs; "+
			"build it with that, or choose another with --kernel",
			ErrBadKernel, k.Release, strings.Join(unset, ", "))
	case len(unfound) > 0:
		return fmt.Errorf("%w: Linux %s has %s as modules, but %s",
			ErrBadKernel, k.Release, strings.Join(unfound, ", "), k.whereModulesAre())
	}
	return nil
}

func (k *Kernel) whereModulesAre() string {
	if k.modules.layout == monolithic {
		return "no folder lib/modules/" + k.Release + " came with the image"
	}
	return "they are not in " + k.modules.path
}

// missingDrivers returns the drivers among modules that are known to be neither built in nor loadable.
func (k *Kernel) missingDrivers(modules []string, config configuration) ([]driver, error) {
	order, err := newLoadOrder(k)
	if err != nil {
		return nil, unreadable(err)
	}
	if k.modules.layout == installed && !exists(filepath.Join(k.modules.path, builtinList)) {
		return nil, fmt.Errorf("%w: %s has no %s, which says what is built in; "+
			"Debian's newer kernels have it in linux-base-%s",
			ErrBadKernel, k.modules.path, builtinList, k.Release)
	}
	var code []byte
	if order.monolithic && config == nil {
		code, err = unpackImage(k.BzImage)
		if err != nil {
			return nil, err
		}
	}
	var missing []driver
	for _, module := range modules {
		d, ok := driverOf(module)
		switch {
		case !ok, order.paths[module] != "", order.present[module], config[d.option] == "y":
		case order.monolithic && config == nil && (code == nil || bytes.Contains(code, []byte(d.mark))):
		default:
			missing = append(missing, d)
		}
	}
	return missing, nil
}
