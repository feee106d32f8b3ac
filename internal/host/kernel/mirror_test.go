package kernel

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/powercut/powercut/internal/host/kernel/kerneltest"
)

// mirror is a Debian mirror in a folder, with the security updates beside it. Nothing in it is signed.
type mirror struct {
	dir     string
	etc     string            // the machine's /etc/apt
	indexes map[string]string // each suite's Packages file
}

// newMirror makes apt see a machine that runs oldstable from a mirror without kernels, with a hook that must not run.
func newMirror(t *testing.T) *mirror {
	t.Helper()
	if testing.Short() {
		t.Skip("runs apt many times")
	}
	m := &mirror{dir: filepath.Join(t.TempDir(), "debian"), etc: t.TempDir(), indexes: map[string]string{}}
	for _, a := range allArchives() {
		for _, suite := range a.suites() {
			m.indexes[suite] = control(debPackage{"kmod", "1"}, "") + "\n"
			m.publish(t, suite)
		}
	}
	files{"sources.list": []byte("deb [trusted=yes] copy:" + m.dir + " oldstable main\n")}.Write(t, m.etc)
	m.configure(t, "Acquire::AllowInsecureRepositories true;\nAPT::Get::AllowUnauthenticated true;\n")
	t.Setenv("APT_CONFIG", filepath.Join(m.etc, "apt.conf"))
	t.Setenv(mirrorVariable, "")
	return m
}

func (m *mirror) configure(t *testing.T, settings string) {
	t.Helper()
	text := fmt.Sprintf("Dir::Etc %q;\nAPT::Update::Pre-Invoke {\"false\";};\n", m.etc) + settings
	text += "Dir::Bin::Methods::http \"false\";\n" // no test may reach the public mirror
	files{"apt.conf": []byte(text)}.Write(t, m.etc)
}

func (m *mirror) root(suite string) string {
	if strings.HasSuffix(suite, "-security") {
		return m.dir + "-security"
	}
	return m.dir
}

func (m *mirror) publish(t *testing.T, suite string) {
	t.Helper()
	const index = "main/binary-amd64/Packages"
	packages := []byte(m.indexes[suite])
	summary := fmt.Sprintf("Label: Debian\nSuite: %s\nDate: Thu, 01 Jan 2015 00:00:00 UTC\nComponents: main\n"+
		"Architectures: amd64\nSHA256:\n %x %d %s\n", suite, sha256.Sum256(packages), len(packages), index)
	files{index: packages, "Release": []byte(summary)}.Write(t, filepath.Join(m.root(suite), "dists", suite))
}

func (m *mirror) add(t *testing.T, suite string, p debPackage, depends string, contents files) {
	t.Helper()
	path := buildPackage(t, m.root(suite), p, depends, contents)
	deb, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	m.indexes[suite] += control(p, depends) +
		fmt.Sprintf("Filename: %s\nSize: %d\nSHA256: %x\n\n", filepath.Base(path), len(deb), sha256.Sum256(deb))
	m.publish(t, suite)
}

// addKernel adds a kernel in one package, as Debian had them up to 6.12.
func (m *mirror) addKernel(t *testing.T, suite, release, version string) {
	t.Helper()
	image := debPackage{"linux-image-" + release + "-unsigned", version}
	m.add(t, suite, image, "kmod, linux-base (>= 4.3~)", installedKernel(release, "lib"))
}

// addSplitKernel adds a kernel with the packages, dependencies and paths of Debian's 7.3.
func (m *mirror) addSplitKernel(t *testing.T, suite, release, version string) {
	t.Helper()
	exactly := func(part string) string { return fmt.Sprintf("linux-%s-%s (= %s)", part, release, version) }
	parts := exactly("base") + ", " + exactly("binary") + ", " + exactly("modules")
	for part, depends := range map[string]string{
		"image":   "dracut | linux-initramfs-tool, " + parts,
		"binary":  exactly("base"),
		"modules": "kmod, " + exactly("base"),
		"base":    "",
	} {
		m.add(t, suite, debPackage{"linux-" + part + "-" + release, version}, depends, splitKernel(release)[part])
	}
}

// splitKernel has the files of each part of a kernel with one module, fs, and ext4 built in.
func splitKernel(release string) map[string]files {
	dir := "usr/lib/modules/" + release + "/"
	return map[string]files{
		"image":   {},
		"binary":  {dir + "vmlinuz": kerneltest.BzImage(release, nil)},
		"modules": {dir + "kernel/fs/fs.ko": kerneltest.Module("depends=")},
		"base": {
			dir + "modules.builtin": []byte("kernel/fs/ext4/ext4.ko\n"),
			dir + "modules.order":   []byte("kernel/fs/fs.ko\n"),
			dir + "config":          []byte("CONFIG_EXT4_FS=y\n"),
		},
	}
}
