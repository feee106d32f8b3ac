package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// edited returns a copy of a finding's folder in which finding.json has one text in place of another.
func edited(t *testing.T, dir, from, to string) string {
	t.Helper()
	other := filepath.Join(t.TempDir(), "finding")
	check(t, os.CopyFS(other, os.DirFS(dir)))
	path := filepath.Join(other, "finding.json")
	text := contents(t, path)
	wantText(t, text, from)
	check(t, os.WriteFile(path, []byte(strings.Replace(text, from, to, 1)), 0o644))
	return other
}

func TestReplay(t *testing.T) {
	t.Parallel()
	// The folder has to bring along all three: the spec, the image and the flags.
	specs, base, out := changedSpec(t, "ext4"), smallImage(t), t.TempDir()
	check(t, os.Rename(filepath.Join(specs, "ext4"), filepath.Join(specs, "mine")))
	page, junit := filepath.Join(out, "page.html"), filepath.Join(out, "junit.xml")
	f := run(t, 1, written(t, "write a 0 4k;fsync a"), "--specs", specs, "--fs", "mine", "--image", base, "--mount-opts", "barrier=0",
		"--lose", "1", "--confirm", "0", "--html", page, "--junit", junit).find(t, "lost-data")
	check(t, os.RemoveAll(specs))
	check(t, os.Remove(base))
	wantText(t, contents(t, page), f.Title)
	wantText(t, contents(t, junit), `tests="1" failures="1" errors="0"`, f.Title)
	crash := filepath.Join(f.Dir, "crash.qcow2")
	before := digestOf(t, crash)

	t.Run("shows", func(t *testing.T) {
		again := filepath.Join(out, "again.html")
		c := command(t, "replay", f.Dir, "--json", "--html", again).expect(t, 1)
		var line struct {
			Shows      bool
			Recordings int
		}
		check(t, json.Unmarshal(c.stdout.Bytes(), &line))
		if !line.Shows || line.Recordings != 1 {
			t.Errorf("got %s", &c.stdout)
		}
		wantText(t, contents(t, again), f.Title)
	})
	t.Run("is gone with barriers", func(t *testing.T) {
		c := command(t, "replay", edited(t, f.Dir, `"mount_opts":"barrier=0"`, `"mount_opts":"barrier=1"`), "--recordings", "2").expect(t, 0)
		wantText(t, c.stdout.String(), "does not show the finding in 2 recordings\n")
	})
	t.Run("bisect", func(t *testing.T) {
		unbuilt := t.TempDir()
		command(t, "replay", f.Dir, "--kernel", unbuilt).expect(t, 2)
		command(t, "replay", f.Dir, "--kernel", unbuilt, "--bisect").expect(t, 125)
		command(t, "replay", f.Dir, "--bisect").expect(t, 128)
		command(t, "replay", f.Dir, "--kernal", unbuilt, "--bisect").expect(t, 128)
		command(t, "replay", unbuilt, "--kernel", unbuilt, "--bisect").expect(t, 128)
	})
	t.Run("shell", func(t *testing.T) {
		c := command(t, "replay", f.Dir, "--shell")
		// The console echoes, so the answer must not be in the question.
		c.Stdin = strings.NewReader("mount -t ext4 $DEV /mnt && touch /mnt/b && stat -c 'size=%s' /mnt/a && umount /mnt\n")
		wantText(t, c.expect(t, 0).stdout.String(), "size=4096")
	})
	if digestOf(t, crash) != before {
		t.Error("the crash image was changed")
	}
}
