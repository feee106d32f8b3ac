package kernel

import (
	"bytes"
	"os"
	"path/filepath"
	"reflect"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/powercut/powercut/internal/host/kernel/kerneltest"
)

func buildTreeFiles(orderLine string) files {
	return files{
		"arch/x86/boot/bzImage": kerneltest.BzImage(release, nil),
		"modules.builtin":       []byte("kernel/fs/ext4/ext4.ko\n"),
		"modules.order":         []byte(orderLine + "\nfs/unbuilt.o\n"),
		"fs/fs.ko":              kerneltest.Module("depends="),
	}
}

func TestEveryFormGivesImageAndModules(t *testing.T) {
	for title, name := range map[string]string{
		"image":             installedKernel(release, "lib").Write(t, t.TempDir()) + "/boot/vmlinuz-" + release,
		"image, merged usr": installedKernel(release, "usr/lib").Write(t, t.TempDir()) + "/boot/vmlinuz-" + release,
		"tree of Linux 6.1": buildTreeFiles("fs/fs.ko").Write(t, t.TempDir()),
		"tree of Linux 6.2": buildTreeFiles("fs/fs.o").Write(t, t.TempDir()),
		"deb":               buildDeb(t, t.TempDir(), "k", installedKernel(release, "lib")),
		"deb, merged usr":   buildDeb(t, t.TempDir(), "k", installedKernel(release, "usr/lib")),
	} {
		t.Run(title, func(t *testing.T) {
			c := openCache(t)
			k := resolve(t, c, name)
			if image, err := os.ReadFile(k.Image); err != nil || !bytes.Equal(image, kerneltest.BzImage(release, nil)) {
				t.Errorf("%s is not the image: %v", k.Image, err)
			}
			if got := loadList(t, k, []string{"ext4", "fs"}); got != "fs" || k.Release != release {
				t.Errorf("release %q, modules %q", k.Release, got)
			}
			_, err := k.Modules([]string{"unbuilt"})
			wantBadKernel(t, err, "kernel "+release+" has no module unbuilt")
			if again := resolve(t, c, name); !reflect.DeepEqual(again, k) {
				t.Errorf("first %+v, then %+v", k, again)
			}
		})
	}
}

func TestBareImageHasEverythingBuiltIn(t *testing.T) {
	dir := files{"bzImage": kerneltest.BzImage(release, nil)}.Write(t, t.TempDir())
	if got := loadList(t, resolve(t, openCache(t), dir+"/bzImage"), []string{"anything"}); got != "" {
		t.Errorf("modules %q", got)
	}
}

func TestIDFollowsImageAndModules(t *testing.T) {
	c := openCache(t)
	tree := buildTreeFiles("fs/fs.o").Write(t, t.TempDir())
	id := resolve(t, c, tree).ID
	for name, data := range (files{
		"fs/fs.ko":              kerneltest.Module("depends=", "version=2"),
		"arch/x86/boot/bzImage": kerneltest.BzImage(release, []byte("rebuilt")),
	}) {
		files{name: data}.Write(t, tree)
		next := resolve(t, c, tree).ID
		if next == id {
			t.Errorf("a new %s left the ID as it was", name)
		}
		id = next
	}
}

func TestBadKernelsAreNamed(t *testing.T) {
	image := kerneltest.BzImage(release, make([]byte, 100))
	narrow := bytes.Clone(image)
	narrow[loadFlagsAt] = 0
	dir := t.TempDir()
	deb, err := os.ReadFile(buildDeb(t, dir, "whole", installedKernel(release, "lib")))
	if err != nil {
		t.Fatal(err)
	}
	buildDeb(t, dir, "other", files{"usr/bin/other": nil})
	files{
		"empty": nil, "text": bytes.Repeat([]byte("text\n"), 1000), "short": image[:len(image)-1],
		"32": narrow, "short.deb": deb[:len(deb)-100], "tree/Makefile": nil,
	}.Write(t, dir)
	t.Chdir(dir)
	for name, want := range map[string]string{
		"absent":            "absent is no file",
		"linux-image-1.deb": "linux-image-1.deb is no file",
		"text/below":        "not a directory",
		"empty":             "neither an x86 bzImage",
		"text":              "neither an x86 bzImage",
		"short":             "cut off",
		"32":                "32-bit",
		"short.deb":         "short.deb is damaged",
		"other.deb":         "holds no x86-64 kernel image",
		"tree":              "no arch/x86/boot/bzImage",
	} {
		_, err := Resolve(t.Context(), openCache(t), name)
		wantBadKernel(t, err, want)
	}
}

func TestMissingUnpackerIsNotTheUsersFault(t *testing.T) {
	deb := buildDeb(t, t.TempDir(), "k", installedKernel(release, "lib"))
	t.Setenv("PATH", t.TempDir())
	_, err := Resolve(t.Context(), openCache(t), deb)
	wantMachineFailure(t, err, "apt-get install dpkg")
}

func TestDebLeavesOnlyTheKernelInTheCache(t *testing.T) {
	contents := installedKernel(release, "lib")
	contents["usr/share/doc/changelog"] = nil
	k := resolve(t, openCache(t), buildDeb(t, t.TempDir(), "k", contents))
	if entries, err := filepath.Glob(filepath.Dir(k.BzImage) + "/[^.]*"); err != nil || len(entries) != 2 {
		t.Errorf("unpacked %v, %v", entries, err)
	}
}

func compressZstd(t *testing.T, data []byte) []byte {
	t.Helper()
	w, err := zstd.NewWriter(nil)
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	return w.EncodeAll(data, nil)
}

func TestImageIsUnpackedOnlyIfQEMUCanBootThat(t *testing.T) {
	pvh, size := kerneltest.Vmlinux(18), []byte{1, 2, 3, 4}
	for _, test := range []struct {
		title    string
		payload  []byte
		unpacked bool
	}{
		{"gzip", filter(t, pvh, "gzip"), true},
		{"xz", append(filter(t, pvh, "xz", "--x86", "--lzma2"), size...), true},
		{"zstd", append(compressZstd(t, pvh), size...), true},
		{"no PVH entry", filter(t, kerneltest.Vmlinux(1), "gzip"), false},
		{"unknown format", []byte("\x02\x21\x4c\x18 and so on"), false},
	} {
		dir := files{"bzImage": kerneltest.BzImage(release, test.payload)}.Write(t, t.TempDir())
		k := resolve(t, openCache(t), dir+"/bzImage")
		image, err := os.ReadFile(k.Image)
		if err != nil || bytes.Equal(image, pvh) != test.unpacked || (k.Image != k.BzImage) != test.unpacked {
			t.Errorf("%s: image %s, %v", test.title, k.Image, err)
		}
	}
}
