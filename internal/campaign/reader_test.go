package campaign

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

func TestReadingLeavesTheFolderAsItIs(t *testing.T) {
	stopped, killed, scratch := t.TempDir(), t.TempDir(), t.TempDir()
	c, err := Open(stopped, subject(), nil)
	check(t, err)
	check(t, c.Run(t.Context(), list{"write", "link"}, &model{}, Options{Slots: func() int { return 1 }}))
	check(t, os.CopyFS(killed, os.DirFS(stopped)))
	if s := statusOf(t, stopped); !s.Running || s.Workloads != 2 {
		t.Errorf("while it is open:\n%s", s.Text())
	}
	check(t, c.Close())
	if contentsOf(t, killed)[filepath.Join(killed, dbFile+"-wal")] == "" {
		t.Fatal("the copy of an open campaign has no log")
	}
	t.Setenv("TMPDIR", scratch)
	for _, dir := range []string{stopped, killed} {
		before := contentsOf(t, dir)
		if s := statusOf(t, dir); s.Running || s.Workloads != 2 {
			t.Errorf("got:\n%s", s.Text())
		}
		if after := contentsOf(t, dir); !maps.Equal(before, after) || len(contentsOf(t, scratch)) > 0 {
			t.Errorf("files have changed, or a copy is left; the folder has %q", slices.Sorted(maps.Keys(after)))
		}
	}
}

func TestErrorsNameTheDatabase(t *testing.T) {
	for _, damage := range []string{"UPDATE subject SET json = '{'", "DROP TABLE groups"} {
		dir := t.TempDir()
		mustConduct(t, dir, &model{}, list{"write"})
		db, _, err := openDB(dir, "")
		check(t, err)
		_, err = db.Exec(damage)
		check(t, errors.Join(err, db.Close()))

		r, err := Read(dir)
		check(t, err)
		_, readErr := r.Status()
		check(t, r.Close())
		_, openErr := Open(dir, subject(), nil)
		for _, err := range []error{readErr, openErr} {
			if err == nil || !strings.Contains(err.Error(), filepath.Join(dir, dbFile)) {
				t.Errorf("after %s: %v", damage, err)
			}
		}
	}
}
