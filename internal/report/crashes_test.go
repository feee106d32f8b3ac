package report

import (
	"bytes"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/powercut/powercut/internal/engine/enginetest"
	"github.com/powercut/powercut/internal/guest/fake"
	"github.com/powercut/powercut/internal/host/baseimage"
	"github.com/powercut/powercut/statex"
)

func TestFolderHasEachCut(t *testing.T) {
	rig := enginetest.Open(t, enginetest.With(fake.TrustsReplay))
	result := rig.Run(t, "write a 0 4k;fsync a;creat gone;crash;unlink gone;sync;crash;write a 0 8k;fsync a")
	out := &Output{Dir: t.TempDir(), Base: rig.Target.Base, Profile: rig.Target.Profile, Setting: Setting{FS: "fakefs"},
		Programs: []Tool{}}
	defer out.Close()
	text, verdict, err := out.Conclude(t.Context(), result)
	enginetest.Check(t, err)
	for _, want := range []string{"line 4, crash: the workload went on from 1 of 1 crash state", "line 5, unlink gone: failed after 1",
		"line 7 cuts the power after line 6", "power cut   after line 9"} {
		if !strings.Contains(text, want) {
			t.Errorf("%q is missing from:\n%s", want, text)
		}
	}
	dir := verdict.Findings[0].Dir
	k, err := Load(dir)
	enginetest.Check(t, err)
	if len(k.EarlierCrashes) != 2 || k.EarlierCrashes[1].Line != 7 || !strings.Contains(k.Workload, "? unlink gone") {
		t.Errorf("got %+v, and the workload:\n%s", k.EarlierCrashes, k.Workload)
	}
	if _, err := os.Stat(filepath.Join(dir, "xfstests/test")); err != nil {
		t.Errorf("%v:\n%s", err, k.Report)
	}

	// Up to each mark, the log turns the base into the image of that name.
	f := result.Findings[0]
	disk, seen := make([]byte, out.Base.Size()), []string{}
	_, err = out.Base.ReadAt(disk, 0)
	enginetest.Check(t, err)
	for _, e := range findingLog(result.Of(f), f) {
		copy(disk[e.Offset:], e.Data)
		if e.Kind == statex.Mark && slices.Contains(seen, e.Label) {
			t.Errorf("the mark %s is there twice", e.Label)
		}
		if seen = append(seen, e.Label); !strings.HasPrefix(e.Label, crashMark) {
			continue
		}
		image, err := baseimage.Open(t.Context(), rig.Cache, filepath.Join(dir, e.Label+".qcow2"))
		enginetest.Check(t, err)
		kept := make([]byte, len(disk))
		_, err = image.ReadAt(kept, 0)
		enginetest.Check(t, err)
		if image.Close(); !bytes.Equal(kept, disk) {
			t.Errorf("the log does not give %s.qcow2", e.Label)
		}
	}
}
