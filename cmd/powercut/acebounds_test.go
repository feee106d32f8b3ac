package main

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/powercut/powercut/internal/source/ace"
	"github.com/powercut/powercut/internal/usage"
	"github.com/powercut/powercut/workload"
)

func aceSetOf(flags string) (*ace.Set, error) {
	var b aceBounds
	f := pflag.NewFlagSet("ace", pflag.ContinueOnError)
	b.addFlags(f)
	if err := f.Parse(strings.Fields(flags)); err != nil {
		return nil, err
	}
	return b.set()
}

func mustAceSet(t *testing.T, flags string) *ace.Set {
	t.Helper()
	set, err := aceSetOf(flags)
	if err != nil {
		t.Fatalf("%s: %v", flags, err)
	}
	return set
}

func TestAceBoundsCount(t *testing.T) {
	for flags, want := range map[string]int64{
		"--seq 1":                            328,
		"--seq 2":                            241_720,
		"--seq 1 --nested":                   587,
		"--seq 2 --nested":                   909_362,
		"--seq 1 --shard 2/3":                109,
		"--seq 1 --ops link,rename":          76,
		"--seq 1 --ops write --files foo":    12,
		"--seq 1 --ops mkdir --persist sync": 1,
		"--seq 1 --ops falloc --falloc-modes punch --ranges end": 8,
		"--seq 1 --ops truncate --truncate-to 0,4k,4096":         16,
		"--seq 1 --ops link --files foo --other-files bar":       4,
		"--seq 3 --ops creat --files foo":                        18,
		"--seq 3 --set data":                                     191_664,
		"--set metadata":                                         673_712,
		"--set nested":                                           5_449_024,
		"--seq 3":                                                6_314_400,
	} {
		if got := mustAceSet(t, flags).Count(); got != want {
			t.Errorf("%s counts %d, want %d", flags, got, want)
		}
	}
}

func TestAceBoundsRefused(t *testing.T) {
	const all = "foo,bar,A/foo,A/bar,B/foo,B/bar,A/C/foo,A/C/bar"
	for flags, want := range map[string]string{
		"":                         "--seq must say",
		"--seq 4":                  "--seq is 4",
		"--seq 2 --set data":       "sets of seq-3",
		"--set date":               `"date", which is not one of data,metadata,nested`,
		"--set data --ops link":    "give one of them",
		"--seq 1 --ops chmod":      `--ops has "chmod"`,
		"--seq 1 --ops=":           "--ops is empty",
		"--seq 1 --files baz":      `--files has "baz"`,
		"--seq 1 --truncate-to -1": "not a size",
		"--seq 1 --persist none":   "must end with",
		"--seq 1 --ranges across":  "leave dwrite no arguments",
		"--seq 1 --shard 0/2":      "I from 1 to N",
		"--seq 1 --shard 3/2":      "I from 1 to N",
		"--seq 1 --shard 2":        "I from 1 to N",
		"--seq 3 --ops falloc,link,rename,symlink --files " + all + " --other-files " + all: "too wide to count",
	} {
		if _, err := aceSetOf(flags); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", flags, err, want)
		}
	}
}

func TestAceBoundsDescribed(t *testing.T) {
	a, b := mustAceSet(t, "--seq 1 --ops link,write,link"), mustAceSet(t, "--seq 1 --ops WRITE --ops link --shard 1/1")
	if a.String() != b.String() {
		t.Errorf("the same bounds are described as\n%s\n%s", a, b)
	}
	seen := map[string]string{}
	for _, flags := range []string{"", "--seq 2", "--nested", "--ops link", "--files foo", "--other-files bar",
		"--falloc-modes keep",
		"--ranges start", "--truncate-to 0", "--persist sync", "--shard 1/2", "--shard 2/2"} {
		text := mustAceSet(t, "--seq 1 "+flags).String()
		if other, ok := seen[text]; ok {
			t.Errorf("%q and %q are both described as %s", flags, other, text)
		}
		seen[text] = flags
	}
}

func TestListWorkloads(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "new", "folder")
	for _, shard := range []string{"1/2", "2/2", "1/2"} {
		if n, err := listWorkloads(t.Context(), mustAceSet(t, "--seq 1 --shard "+shard), dir); n != 164 || err != nil {
			t.Fatalf("shard %s: %d files, %v", shard, n, err)
		}
	}
	if entries, err := os.ReadDir(dir); len(entries) != 328 {
		t.Errorf("the folder holds %d files, %v", len(entries), err)
	}
	if _, err := workload.ReadFile(filepath.Join(dir, "seq1-000328.pcw"), nil); err != nil {
		t.Error(err)
	}
	other := mustAceSet(t, "--seq 1 --ops link")
	if _, err := listWorkloads(t.Context(), other, dir); !usage.Is(err) {
		t.Errorf("listing other bounds over them gives %v", err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if n, err := listWorkloads(ctx, other, t.TempDir()); n != 0 || !errors.Is(err, context.Canceled) {
		t.Errorf("an interrupted listing gives %d files, %v", n, err)
	}
}
