package campaign

import (
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/powercut/powercut/internal/campaign/work"
	"github.com/powercut/powercut/internal/report"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/verifier"
)

// contentsOf returns each file below dir.
func contentsOf(t *testing.T, dir string) map[string]string {
	t.Helper()
	files := map[string]string{}
	check(t, filepath.WalkDir(dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		files[path] = string(data)
		return err
	}))
	return files
}

// wantKept fails unless each of files is still as it was.
func wantKept(t *testing.T, files map[string]string) {
	t.Helper()
	for path, want := range files {
		if got, err := os.ReadFile(path); err != nil || string(got) != want {
			t.Errorf("%s has changed or gone: %v", path, err)
		}
	}
}

func wantGroups(t *testing.T, groups []Group, want ...string) {
	t.Helper()
	if got := summary(groups); !slices.Equal(got, want) {
		t.Fatalf("got the groups %q, want %q", got, want)
	}
}

func workloadIn(t *testing.T, dir string) string {
	t.Helper()
	kept, err := report.Load(dir)
	check(t, err)
	return strings.Join(strings.Fields(strings.TrimPrefix(kept.Workload, "# fs: ext4")), " ")
}

// mustConduct stops the clock, since the order of triage and screening depends on how long each has taken.
func mustConduct(t *testing.T, dir string, m *model, source Source) (s Status) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		var err error
		s, err = conduct(t, dir, m, source, 1, nil)
		check(t, err)
	})
	return s
}

func twoBugs() []plantedBug {
	return []plantedBug{{kind: verifier.LostName, title: "gone", verbs: "link unlink"},
		{kind: verifier.Checker, title: "bitmap", verbs: "falloc"}}
}

func TestFindingsOutliveTheDatabase(t *testing.T) {
	for name, lose := range map[string]func(string) error{
		"removed": os.Remove,
		"emptied": func(path string) error { return os.Truncate(path, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			mustConduct(t, dir, &model{bugs: twoBugs()}, list{"link unlink", "falloc"})
			before := contentsOf(t, filepath.Join(dir, findingsDir))
			check(t, lose(filepath.Join(dir, dbFile)))
			m := &model{bugs: twoBugs()}
			s := mustConduct(t, dir, m, list{"write"})
			wantGroups(t, s.Findings, "gone <- link unlink x1", "bitmap <- falloc x1")
			if after := contentsOf(t, filepath.Join(dir, findingsDir)); !maps.Equal(before, after) {
				t.Errorf("findings/ has %q", slices.Sorted(maps.Keys(after)))
			}
			if s.Findings[0].Unchecked || !strings.Contains(strings.Join(m.notices, ""), "2 findings") {
				t.Errorf("notices %q, and then:\n%s", m.notices, s.Text())
			}
		})
	}
}

func TestWhatAKillLeavesIsTakenUp(t *testing.T) {
	dir := t.TempDir()
	mustConduct(t, dir, &model{}, list{"write"})
	incoming := filepath.Join(dir, incomingDir)
	check(t, keep(incoming, work.MinimisedName, "link\nunlink\n",
		&report.Finding{Level: specs.Bug, Kind: verifier.LostName, Title: "gone"}))
	check(t, keep(incoming, "workload-7.pcw", "falloc\nchmod\n",
		&report.Finding{Level: specs.Bug, Kind: verifier.Checker, Title: "bitmap"}))
	check(t, os.Mkdir(filepath.Join(incoming, "half-written"), 0o777))
	damaged := filepath.Join(dir, findingsDir, "009-checker-1ops")
	check(t, os.MkdirAll(damaged, 0o777))
	check(t, os.WriteFile(filepath.Join(damaged, "finding.json"), []byte("{"), 0o666))
	before := contentsOf(t, damaged)

	// A start that is refused deletes nothing either.
	if _, err := Open(dir, Subject{FS: "xfs"}, nil); err == nil {
		t.Fatal("another file system is not refused")
	}
	m := &model{bugs: twoBugs()}
	s := mustConduct(t, dir, m, list{"write"})
	wantGroups(t, s.Findings, "gone <- link unlink x1", "bitmap <- falloc x1")
	wantKept(t, before)
	if _, err := os.Stat(incoming); err == nil || !strings.Contains(strings.Join(m.notices, ""), damaged) {
		t.Errorf("%s is left (%v), or the notices %q do not name the damaged folder", incoming, err, m.notices)
	}
}

func TestGroupingKeepsEachMinimalWorkload(t *testing.T) {
	m := &model{bugs: []plantedBug{{title: "gone", verbs: "link rename unlink"},
		{title: "gone", verbs: "link chmod"}, {title: "gone", verbs: "link"}}}
	s := mustConduct(t, t.TempDir(), m, list{"link rename unlink", "link"})
	wantGroups(t, s.Findings, "gone <- link x2")
	var kept []string
	for _, e := range s.Findings[0].examples() {
		kept = append(kept, workloadIn(t, e.Dir))
	}
	if want := []string{"link", "link rename unlink"}; !slices.Equal(kept, want) ||
		!strings.Contains(s.Text(), "link; rename; unlink") {
		t.Errorf("kept %q, want %q\n%s", kept, want, s.Text())
	}
}

func TestTwoWrongNamesInOneMinimalWorkloadAreOneBug(t *testing.T) {
	for kind, want := range map[verifier.Kind]int{verifier.NameComeBack: 1, verifier.LostData: 2} {
		dir, twice := t.TempDir(), list{"exchange chmod fsync", "exchange fsync"}
		mustConduct(t, dir, &model{bugs: []plantedBug{{kind: verifier.LostName, title: "gone", verbs: twice[1]}}}, twice[:1])
		s := mustConduct(t, dir, &model{bugs: []plantedBug{{kind: kind, title: "back", verbs: twice[1]}}}, twice)
		if len(s.Findings) != want || !strings.Contains(s.Text(), "gone") || !strings.Contains(s.Text(), "back") {
			t.Errorf("with a %s, want %d groups and both titles:\n%s", kind, want, s.Text())
		}
	}
}

func TestARaceThatNeverShowsAgainIsAFinding(t *testing.T) {
	for name, source := range map[string]Source{"fuzz": list{"write sync chmod"},
		"ace": suite{list{"write sync chmod"}}} {
		t.Run(name, func(t *testing.T) {
			m := &model{bugs: []plantedBug{{title: "lost", verbs: "write sync", elusive: true}}}
			s := mustConduct(t, t.TempDir(), m, source)
			wantGroups(t, s.Findings, "lost <- chmod x1")
			if got := workloadIn(t, s.Findings[0].Dir); got != "write sync chmod" || !m.jobs[1].Proven || !s.Found() {
				t.Errorf("kept %q after the job %+v", got, m.jobs[1])
			}
			want := "shown in 5 of 5 reruns; a race, in 1 of 31 recordings; not minimised"
			if !strings.Contains(s.Text(), want) {
				t.Errorf("%q is missing from:\n%s", want, s.Text())
			}
		})
	}
}

func TestAMinimalWorkloadTakesThePlaceOfTheWholeOne(t *testing.T) {
	dir := t.TempDir()
	s := mustConduct(t, dir, &model{bugs: twoBugs(), failing: work.Triage}, list{"link chmod unlink"})
	if got := workloadIn(t, s.Suspects[0].Dir); got != "link chmod unlink" {
		t.Errorf("the suspect's folder has %q", got)
	}
	s = mustConduct(t, dir, &model{bugs: twoBugs()}, list{""})
	wantGroups(t, s.Findings, "gone <- link unlink x1")
	if left := contentsOf(t, filepath.Join(dir, suspectsDir)); len(left) > 0 {
		t.Errorf("suspects/ has %q", slices.Sorted(maps.Keys(left)))
	}
}

func TestGroupsFollowTheSpec(t *testing.T) {
	dir, source := t.TempDir(), list{"link unlink", "falloc", "clone"}
	race := plantedBug{title: "racy", verbs: "clone", elusive: true}
	mustConduct(t, dir, &model{spec: "first", bugs: append(twoBugs(), race)}, source)
	before := contentsOf(t, filepath.Join(dir, findingsDir))

	same := &model{spec: "first"}
	if mustConduct(t, dir, same, source); len(same.jobs)+len(same.notices) > 0 {
		t.Errorf("with the same spec: jobs %+v, notices %q", same.jobs, same.notices)
	}
	failing := &model{spec: "second", failing: work.Recheck}
	s := mustConduct(t, dir, failing, source)
	if len(s.Findings) != 3 || !s.Findings[0].Unchecked ||
		!strings.Contains(strings.Join(failing.notices, ""), "has changed") {
		t.Errorf("notices %q, and after checks that failed:\n%s", failing.notices, s.Text())
	}

	milder := twoBugs()[1]
	milder.level = specs.Advisory
	s = mustConduct(t, dir, &model{spec: "second", bugs: []plantedBug{milder}}, source)
	wantGroups(t, s.Withdrawn, "gone <- link unlink x1")
	wantGroups(t, s.Findings, "racy <- clone x1", "bitmap <- falloc x1")
	if !s.Findings[0].Unchecked || s.Findings[1].Unchecked || s.Findings[1].Level != specs.Advisory {
		t.Errorf("got:\n%s", s.Text())
	}

	s = mustConduct(t, dir, &model{spec: "first", bugs: twoBugs()}, source)
	wantGroups(t, s.Findings, "gone <- link unlink x1", "bitmap <- falloc x1", "racy <- clone x1")
	wantKept(t, before)
}

func TestASuspectOfAnotherSpecIsNoRace(t *testing.T) {
	dir := t.TempDir()
	mustConduct(t, dir, &model{spec: "first", bugs: twoBugs(), failing: work.Triage}, list{"falloc"})
	s := mustConduct(t, dir, &model{spec: "second"}, list{"falloc"})
	wantGroups(t, s.Withdrawn, "bitmap <- falloc x1")
	if s.Found() || workloadIn(t, s.Withdrawn[0].Dir) != "falloc" {
		t.Errorf("got:\n%s", s.Text())
	}
}

// The first release has stored this campaign, on ext4 with barrier=0.
func TestAStoredCampaignResumes(t *testing.T) {
	root := t.TempDir()
	check(t, exec.Command("tar", "-xzf", "testdata/version1.tar.gz", "-C", root).Run())
	dir := filepath.Join(root, "night")
	const title = "data that was made durable is lost"
	stored := statusOf(t, dir)
	wantGroups(t, stored.Findings, title+" x1")
	before := contentsOf(t, filepath.Join(dir, findingsDir))

	// The recipe is spelled as fuzz makes it. The kernel is whichever the campaign had.
	today := Subject{Source: "fuzz", FS: "ext4", Kernel: stored.Kernel, KernelDigest: stored.KernelDigest,
		Flags: report.Recipe{MountOpts: "barrier=0", Oracle: "default"}, SpecDigest: "today's"}
	c, err := Open(dir, today, nil)
	check(t, err)
	m := &model{incoming: c.Incoming(), bugs: []plantedBug{{title: title, verbs: "write fsync"}}}
	check(t, c.Run(t.Context(), list{"done before", "write fsync"}, m, Options{Slots: func() int { return 1 }}))
	check(t, c.Close())

	s := statusOf(t, dir)
	wantGroups(t, s.Findings, title+" <- fsync write x2")
	wantKept(t, before)
	if s.Workloads != stored.Workloads+1 || s.Coverage <= stored.Coverage || s.Findings[0].Unchecked ||
		len(c.Notices()) != 1 {
		t.Errorf("notices %q, and then:\n%s", c.Notices(), s.Text())
	}
}
