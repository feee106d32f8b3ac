package kernel

import (
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/powercut/powercut/internal/host/cache"
	"github.com/powercut/powercut/internal/host/kernel/kerneltest"
)

const splitRelease = "7.3.8+deb13-amd64"

func wantWhole(t *testing.T, k *Kernel, release string) {
	t.Helper()
	if got := loadList(t, k, []string{"ext4", "fs"}); got != "fs" || k.Release != release {
		t.Errorf("got Linux %s with the modules %q, want %s with fs", k.Release, got, release)
	}
}

func TestDefaultIsFetchedOnce(t *testing.T) {
	m, c := newMirror(t), openCache(t)
	m.addKernel(t, "oldstable", "6.12.9+deb12-amd64", "6.12.9-1")
	m.addKernel(t, "oldstable", "6.12.10+deb12-amd64", "6.12.10-1")
	if !NeedsFetch(c, "") {
		t.Error("an empty cache has the default")
	}
	resolve(t, c, "")
	t.Setenv("PATH", t.TempDir())
	wantWhole(t, resolve(t, c, ""), "6.12.10+deb12-amd64")
	if NeedsFetch(c, "") {
		t.Error("the default is to be fetched again")
	}
}

func TestMetapackageLeadsToEveryPartOfASplitKernel(t *testing.T) {
	m := newMirror(t)
	m.addSplitKernel(t, "oldstable", splitRelease, "7.3.8-1")
	meta := debPackage{"linux-image-amd64", "7.3.8-1"}
	m.add(t, "oldstable", meta, "linux-image-"+splitRelease+" (= 7.3.8-1)", files{})
	k := resolve(t, openCache(t), "linux-image-amd64")
	wantWhole(t, k, splitRelease)
	if on, known := k.Enables("CONFIG_EXT4_FS"); !on || !known {
		t.Error("the configuration was not kept")
	}
}

// Debian keeps the signed packages of old backports, and drops their linux-base and linux-modules.
func TestKernelWhosePartsAreGone(t *testing.T) {
	m, c := newMirror(t), openCache(t)
	m.add(t, "oldstable", debPackage{"linux-image-6.18.15-amd64", "6.18.15-1"},
		"kmod, linux-base-6.18.15-amd64 (= 6.18.15-1)", installedKernel("6.18.15-amd64", "usr/lib"))
	m.add(t, "oldstable", debPackage{"linux-image-7.0.4-amd64", "7.0.4-1"},
		"linux-binary-7.0.4-amd64 (= 7.0.4-1), linux-modules-7.0.4-amd64 (= 7.0.4-1)", files{})
	m.add(t, "oldstable", debPackage{"linux-binary-7.0.4-amd64", "7.0.4-1"}, "", splitKernel("7.0.4-amd64")["binary"])
	wantWhole(t, resolve(t, c, "6.18.15"), "6.18.15-amd64")
	_, err := Resolve(t.Context(), c, "7.0.4")
	wantBadKernel(t, err, "no longer linux-modules-7.0.4-amd64")
}

func TestCachedKernelWithoutItsBuiltinListIsFetchedAgain(t *testing.T) {
	const name = "linux-image-" + splitRelease
	newMirror(t).addSplitKernel(t, "oldstable", splitRelease, "7.3.8-1")
	c := openCache(t)
	files{"vmlinuz": kerneltest.BzImage(splitRelease, nil), "modules/kernel/fs/fs.ko": kerneltest.Module()}.
		Write(t, filepath.Join(c.Dir(), "v1", fetchedKind, cache.KeyOf(name).String()))
	wantWhole(t, resolve(t, c, name), splitRelease)
}

func TestVersionsComeFromEverySuite(t *testing.T) {
	m, c := newMirror(t), openCache(t)
	m.addKernel(t, "bullseye-security", "5.10.0-46-amd64", "5.10.262-1")
	m.addKernel(t, "oldstable", "6.1.0-47-amd64", "6.1.170-3")
	m.addKernel(t, "oldstable-security", "6.1.0-59-amd64", "6.1.195-1")
	m.addSplitKernel(t, "stable-backports", splitRelease, "7.3.8-1~bpo13+1")
	m.addSplitKernel(t, "experimental", "7.3-amd64", "7.3~rc7-1~exp1")
	for name, want := range map[string]string{
		"5.10": "5.10.0-46-amd64", "6.1": "6.1.0-59-amd64", "6.1.170": "6.1.0-47-amd64", "newest": splitRelease,
	} {
		wantWhole(t, resolve(t, c, name), want)
	}
	_, err := Resolve(t.Context(), c, "6.2")
	wantBadKernel(t, err, "no Linux 6.2; --kernel takes newest, or the latest of a series: 5.10, 6.1, 7.3")

	t.Setenv("PATH", t.TempDir())
	for _, name := range []string{"6.1", "newest", splitRelease} {
		if resolve(t, c, name); NeedsFetch(c, name) {
			t.Errorf("%s is to be fetched again", name)
		}
	}
}

func TestNewestIsAskedAgainTheNextDay(t *testing.T) {
	m, c := newMirror(t), openCache(t)
	today := time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)
	want := func(now time.Time, release string) {
		t.Helper()
		k, err := fromChoice(t.Context(), c, newest, now)
		if err != nil {
			t.Fatal(err)
		}
		wantWhole(t, k, release)
	}
	m.addKernel(t, "stable", "7.3.8-amd64", "7.3.8-1")
	want(today, "7.3.8-amd64")
	m.addKernel(t, "unstable", "7.10.1-amd64", "7.10.1-1")
	want(today.Add(time.Hour), "7.3.8-amd64")
	want(today.AddDate(0, 0, 1), "7.10.1-amd64")
}

func TestNewestIsNotGuessedFromSomeSuites(t *testing.T) {
	m := newMirror(t)
	m.addKernel(t, "stable", "6.12.1-amd64", "6.12.1-1")
	m.addKernel(t, "unstable", "7.3.8-amd64", "7.3.8-1")
	files{"dists/unstable/main/binary-amd64/Packages": []byte("damaged")}.Write(t, m.dir)
	_, err := Resolve(t.Context(), openCache(t), newest)
	wantMachineFailure(t, err, "cannot tell which kernel is the newest")
}

func TestUnknownPackageIsToldFromUnreachableArchive(t *testing.T) {
	m, c := newMirror(t), openCache(t)
	_, err := Resolve(t.Context(), c, "linux-image-typo")
	wantBadKernel(t, err, "no file or package linux-image-typo")
	if err := os.RemoveAll(m.dir); err != nil {
		t.Fatal(err)
	}
	_, err = Resolve(t.Context(), c, "linux-image-typo")
	wantMachineFailure(t, err, "apt-get")
}

func TestMachineWithoutADebianMirror(t *testing.T) {
	m, c := newMirror(t), openCache(t)
	m.addKernel(t, "stable", "6.12.1-amd64", "6.12.1-1")
	files{"sources.list": nil}.Write(t, m.etc)
	_, err := Resolve(t.Context(), c, "")
	wantMachineFailure(t, err, publicMirror)
	t.Setenv(mirrorVariable, "copy:"+m.dir)
	wantWhole(t, resolve(t, c, ""), "6.12.1-amd64")
}

func TestUnsignedSuiteIsRefused(t *testing.T) {
	m := newMirror(t)
	m.addKernel(t, "stable", "6.12.1-amd64", "6.12.1-1")
	m.configure(t, "")
	_, err := Resolve(t.Context(), openCache(t), "")
	wantMachineFailure(t, err, "is not signed")
}

func TestAbsentSuiteIsNoFailure(t *testing.T) {
	const absent = "E: The repository 'copy:/debian testing Release' does not have a Release file.\n"
	if !onlyAbsentSuites(absent+absent) || onlyAbsentSuites(absent+"E: Failed to fetch") || onlyAbsentSuites("killed") {
		t.Error("an absent suite is not told from a failure")
	}
}

func TestNewestSource(t *testing.T) {
	m := newMirror(t)
	for _, version := range []string{"7.3.8-1", "7.3.4-1"} {
		contents := files{"usr/src/linux-source-7.3.tar.xz": []byte(version)}
		m.add(t, "stable-backports", debPackage{"linux-source-7.3", version}, "binutils", contents)
	}
	name, err := SourcePackage(t.Context(), newest)
	if err != nil {
		t.Fatal(err)
	}
	tarball, err := FetchSource(t.Context(), name, t.TempDir())
	if text, _ := os.ReadFile(tarball); err != nil || string(text) != "7.3.8-1" {
		t.Errorf("%s gave %q, %v", name, text, err)
	}
}
