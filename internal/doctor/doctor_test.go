package doctor

import (
	"math"
	"os"
	"strings"
	"testing"

	"github.com/powercut/powercut/internal/host/cache"
	"github.com/powercut/powercut/internal/host/kernel/kerneltest"
	"github.com/powercut/powercut/specs"
)

func TestBareMachineGetsAFixForEverything(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	t.Setenv("POWERCUT_CACHE", t.TempDir())
	results := Check(t.Context(), []*specs.Profile{
		{Name: "ext4", Mkfs: specs.Command{Args: []string{"mkfs.ext4"}}},
		{Name: "ownfs", Mkfs: specs.Command{Args: []string{"mkfs.ownfs"}}},
		{
			Name:  "newfs",
			Mkfs:  specs.Command{Args: []string{"mkfs.newfs"}, Package: "newfs-tools"},
			Check: specs.Command{Args: []string{"fsck.newfs"}, Package: "newfs-tools"},
		},
	}, Guest{})
	byName := map[string]Result{}
	for _, r := range results {
		byName[r.Name] = r
	}
	for name, fix := range map[string]string{
		"qemu":          "sudo apt-get install qemu-system-x86",
		"qemu-img":      "sudo apt-get install qemu-utils",
		"package tools": "sudo apt-get install apt dpkg xz-utils",
		"newfs":         "sudo apt-get install newfs-tools",
		"ownfs":         "put mkfs.ownfs in $PATH",
		"guest":         "fix the checks above",
		"ext4":          "",
		"acceleration":  "",
	} {
		if r := byName[name]; r.Fix != fix || r.OK != (fix == "") || r.Detail == "" {
			t.Errorf("%s: %+v, want the fix %q", name, r, fix)
		}
	}
	if r := byName["kernel"]; r.OK || !strings.Contains(r.Detail, "apt-get") {
		t.Errorf("kernel: %+v", r)
	}
}

func TestQEMUVersions(t *testing.T) {
	for version, ok := range map[string]bool{"6.2.0": false, "7.1.0": false, "7.2.19": true, "10.0.2": true,
		"garbled": false} {
		script := "#!/bin/sh\necho 'QEMU emulator version " + version + " (Debian)'\n"
		t.Setenv("PATH", kerneltest.Files{"qemu-system-x86_64": []byte(script)}.Write(t, t.TempDir()))
		if r := checkQEMU(t.Context()); r.OK != ok || (r.Fix == "") != ok {
			t.Errorf("%s: %+v", version, r)
		}
	}
}

func TestCacheNeedsRoom(t *testing.T) {
	c, err := cache.OpenAt(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	roomy, tight := checkCache(t.Context(), c, 1), checkCache(t.Context(), c, math.MaxUint64)
	if !roomy.OK || tight.OK || !strings.Contains(tight.Detail, c.Dir()) {
		t.Errorf("with room %+v, without %+v", roomy, tight)
	}
}

func TestDamagedEntryIsNamed(t *testing.T) {
	c, err := cache.OpenAt(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer c.Close()
	dir, err := c.Entry(t.Context(), "guest", cache.KeyOf(), func(dir string) error {
		return os.WriteFile(dir+"/state", []byte("whole"), 0o644)
	})
	if err != nil {
		t.Fatal(err)
	}
	if r := checkCache(t.Context(), c, 1); len(r.Damaged) > 0 || !strings.HasSuffix(r.Detail, "1 sound") {
		t.Errorf("before the damage: %+v", r)
	}
	if err := os.Truncate(dir+"/state", 2); err != nil {
		t.Fatal(err)
	}
	if r := checkCache(t.Context(), c, 1); len(r.Damaged) != 1 || r.Damaged[0] != dir+"/state is damaged" {
		t.Errorf("after it: %+v", r)
	}
}

func TestUnusableCacheIsAResult(t *testing.T) {
	t.Setenv("POWERCUT_CACHE", "/dev/null")
	for _, r := range Check(t.Context(), nil, Guest{}) {
		if r.Name == "cache" && !r.OK && strings.Contains(r.Detail, "/dev/null") {
			return
		}
	}
	t.Error("no complaint about the cache")
}
