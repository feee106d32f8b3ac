package kernel

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/powercut/powercut/internal/host/kernel/kerneltest"
)

func TestImageAmongItsModules(t *testing.T) {
	module := kerneltest.Module("depends=")
	for _, distribution := range []struct {
		name, lib, suffix string
		module            []byte
	}{
		{"Debian", "usr/lib", ".xz", filter(t, module, "xz", "--check=crc32")},
		{"Fedora", "lib", ".xz", filter(t, module, "xz", "--check=crc32", "--lzma2=dict=1MiB")},
		{"Arch", "usr/lib", ".zst", compressZstd(t, module)},
	} {
		t.Run(distribution.name, func(t *testing.T) {
			dir := files{
				"vmlinuz":                               kerneltest.BzImage(release, nil),
				"modules.builtin":                       []byte("kernel/fs/ext4/ext4.ko\n"),
				"kernel/fs/fs.ko" + distribution.suffix: distribution.module,
			}.Write(t, filepath.Join(t.TempDir(), distribution.lib, "modules", release))
			link := filepath.Join(t.TempDir(), "link")
			if err := os.Symlink(dir+"/vmlinuz", link); err != nil {
				t.Fatal(err)
			}
			wantWhole(t, resolve(t, openCache(t), dir+"/vmlinuz"), release)
			wantWhole(t, resolve(t, openCache(t), link), release)
		})
	}
}

func TestImageInABuildTree(t *testing.T) {
	tree := buildTreeFiles("fs/fs.o").Write(t, t.TempDir())
	wantWhole(t, resolve(t, openCache(t), tree+"/arch/x86/boot/bzImage"), release)
}

func TestDebOfASplitKernelTakesThePartsBesideIt(t *testing.T) {
	dir, c := t.TempDir(), openCache(t)
	add := func(part string) string {
		p := debPackage{"linux-" + part + "-" + splitRelease, "7.3.8-1~bpo13+1"}
		return buildPackage(t, dir, p, "", splitKernel(splitRelease)[part])
	}
	binary, modules := add("binary"), add("modules")
	_, err := Resolve(t.Context(), c, binary)
	wantBadKernel(t, err, "linux-base-"+splitRelease)
	for _, deb := range []string{add("base"), add("image"), binary, modules} {
		wantWhole(t, resolve(t, c, deb), splitRelease)
	}
}

func TestKernelThatCannotRunAGuestIsRefused(t *testing.T) {
	image := func(texts string) []byte {
		return kerneltest.BzImage(release, filter(t, append(kerneltest.Vmlinux(1), texts...), "gzip"))
	}
	const (
		modules = "lib/modules/" + release + "/"
		config  = "config-" + release
		both    = "virtio-pci\x00virtio_console\x00"
	)
	boots := strings.Join(bootOptions, "=y\n") + "=y\nCONFIG_VIRTIO_PCI=y\n"
	for title, test := range map[string]struct {
		contents files
		want     string
	}{
		"bare image with both":  {files{"vmlinuz": image(both)}, ""},
		"image of unknown make": {files{"vmlinuz": kerneltest.BzImage(release, []byte("unknown"))}, ""},
		"bare image with one":   {files{"vmlinuz": image("virtio-pci\x00")}, "not have CONFIG_VIRTIO_CONSOLE built"},
		"configured with both":  {files{"vmlinuz": image(""), config: []byte(boots + "CONFIG_VIRTIO_CONSOLE=y\n")}, ""},
		"configured with one":   {files{"vmlinuz": image(both), config: []byte(boots)}, "lacks CONFIG_VIRTIO_CONSOLE,"},
		"modules left behind": {
			files{"vmlinuz": image(""), config: []byte(boots + "CONFIG_VIRTIO_CONSOLE=m\n")},
			"has CONFIG_VIRTIO_CONSOLE as modules, but no folder lib/modules/" + release,
		},
		"no devtmpfs": {
			files{"vmlinuz": image(both), config: []byte(strings.Replace(boots, "CONFIG_DEVTMPFS=y\n", "", 1))},
			"lacks CONFIG_DEVTMPFS, CONFIG_VIRTIO_CONSOLE,",
		},
		"one module of two": {
			files{"vmlinuz": image(""), modules + builtinList: nil, modules + "virtio_pci.ko": kerneltest.Module()},
			"lacks CONFIG_VIRTIO_CONSOLE,",
		},
		"no list of what is built in": {
			files{"vmlinuz": image(both), modules + "virtio_pci.ko": kerneltest.Module()},
			"has no modules.builtin",
		},
	} {
		t.Run(title, func(t *testing.T) {
			k := resolve(t, openCache(t), test.contents.Write(t, t.TempDir())+"/vmlinuz")
			err := k.CheckGuest([]string{"virtio_pci", "virtio_console", "fs"})
			if test.want != "" {
				wantBadKernel(t, err, test.want)
			} else if err != nil {
				t.Error(err)
			}
		})
	}
}
