package kernel

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/powercut/powercut/internal/kernel/kerneltest"
)

// repository is an unsigned apt repository in a folder.
type repository struct{ dir, index string }

func (r *repository) add(t *testing.T, name, depends string, contents files) {
	t.Helper()
	deb, err := os.ReadFile(buildDeb(t, r.dir, name, depends, contents))
	if err != nil {
		t.Fatal(err)
	}
	r.index += control(name, depends) + fmt.Sprintf("Filename: ./%s.deb\nSize: %d\nSHA256: %x\n\n", name, len(deb), sha256.Sum256(deb))
	files{"Packages": []byte(r.index)}.Write(t, r.dir)
}

func (r *repository) addKernel(t *testing.T, release string) {
	t.Helper()
	r.add(t, "linux-image-"+release+"-unsigned", "", installedKernel(release, "lib"))
}

// useAsMachineSource makes apt see this repository alone, and a hook that must not run.
func (r *repository) useAsMachineSource(t *testing.T) {
	t.Helper()
	etc := t.TempDir()
	files{
		"sources.list": []byte("deb [trusted=yes] copy:" + r.dir + " ./\n"),
		"apt.conf":     fmt.Appendf(nil, "Dir::Etc %q;\nAPT::Update::Pre-Invoke {\"false\";};\n", etc),
	}.Write(t, etc)
	t.Setenv("APT_CONFIG", filepath.Join(etc, "apt.conf"))
}

func machineOnly() []archive { return standardArchives()[:1] }

func newRepository(t *testing.T) *repository {
	t.Helper()
	r := &repository{dir: t.TempDir()}
	r.useAsMachineSource(t)
	return r
}

func TestDefaultIsFetchedOnce(t *testing.T) {
	r, c := newRepository(t), openCache(t)
	r.addKernel(t, "6.12.9+deb12-amd64")
	r.addKernel(t, "6.12.10+deb12-amd64")
	if name, err := DefaultPackage(t.Context()); err != nil || name != "linux-image-6.12.10+deb12-amd64-unsigned" || !NeedsFetch(c, "") {
		t.Fatalf("default package %q, %v", name, err)
	}
	if _, err := fromPackage(t.Context(), c, "", machineOnly()); err != nil {
		t.Fatal(err)
	}
	t.Setenv("PATH", t.TempDir())
	if k := resolve(t, c, ""); k.Release != "6.12.10+deb12-amd64" || NeedsFetch(c, "") || loadList(t, k, []string{"fs"}) != "fs" {
		t.Errorf("got %+v", k)
	}
}

func TestNewestDefault(t *testing.T) {
	const want = "linux-image-6.12.57+deb13-amd64-unsigned"
	got := newestDefault([]string{
		"linux-image-6.12.9+bpo-amd64-unsigned", want, "linux-image-6.12.57+deb12-amd64-unsigned",
		"linux-image-6.12.99+deb13-cloud-amd64-unsigned", "linux-image-6.12.99+deb13-rt-amd64-unsigned",
		"linux-image-6.12.99+deb13-amd64-dbg", "linux-image-6.16.99+deb13-amd64-unsigned", "linux-image-6.12.99-1-generic",
	})
	if got != want {
		t.Errorf("got %q", got)
	}
}

func TestMetapackageLeadsToItsImageAndModules(t *testing.T) {
	r := newRepository(t)
	modules := installedKernel(release, "usr/lib")
	delete(modules, "boot/vmlinuz-"+release)
	r.add(t, "linux-image-amd64", "kmod, linux-binary-1 (= 1), linux-modules-1", files{})
	r.add(t, "linux-binary-1", "", files{"boot/vmlinuz-" + release: kerneltest.BzImage(release, nil)})
	r.add(t, "linux-modules-1", "linux-binary-1", modules)
	k, err := fromPackage(t.Context(), openCache(t), "linux-image-amd64", machineOnly())
	if err != nil {
		t.Fatal(err)
	}
	if got := loadList(t, k, []string{"fs"}); got != "fs" {
		t.Errorf("modules %q", got)
	}
}

func TestUnknownPackageIsToldFromUnreachableArchive(t *testing.T) {
	r, c := newRepository(t), openCache(t)
	_, err := fromPackage(t.Context(), c, "linux-image-typo", machineOnly())
	wantMachineFailure(t, err, "apt-get")

	r.addKernel(t, "6.1.0-1-amd64")
	_, err = fromPackage(t.Context(), c, "linux-image-typo", machineOnly())
	wantBadKernel(t, err, "no file or package linux-image-typo")
	_, err = fromPackage(t.Context(), c, "", machineOnly())
	wantMachineFailure(t, err, "default kernel")
}

func TestLaterArchiveIsTried(t *testing.T) {
	newRepository(t).addKernel(t, "6.12.1-amd64")
	broken := archive{title: "broken", keyring: "/absent.gpg", sources: []string{"copy:/absent ./"}}
	if _, err := fromPackage(t.Context(), openCache(t), "", append([]archive{broken}, machineOnly()...)); err != nil {
		t.Error(err)
	}
	_, err := fromPackage(t.Context(), openCache(t), "", []archive{broken})
	wantMachineFailure(t, err, "apt-get install debian-archive-keyring")
}

func TestUnsignedArchiveIsRefused(t *testing.T) {
	r := newRepository(t)
	r.addKernel(t, "6.12.1-amd64")
	unsigned := archive{title: "unsigned", keyring: debianKeyring, sources: []string{"copy:" + r.dir + " ./"}}
	_, err := fromPackage(t.Context(), openCache(t), "", []archive{unsigned})
	wantMachineFailure(t, err, "does not have a Release file")
}
