package campaign

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"pgregory.net/rapid"

	"github.com/powercut/powercut/internal/campaign/work"
	"github.com/powercut/powercut/internal/guest/coverage"
	"github.com/powercut/powercut/internal/report"
	"github.com/powercut/powercut/internal/usage"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/verifier"
)

// A plantedBug shows in any workload that has all of its verbs.
type plantedBug struct {
	level   specs.Level
	kind    verifier.Kind
	title   string
	verbs   string
	elusive bool // it never shows in triage
	flaky   bool // its state fails in no rerun
}

// A model is an executor whose workloads are lists of verbs, each of which covers a point.
type model struct {
	bugs     []plantedBug
	spec     string // the digest of the spec that gives these
	incoming string
	mended   bool // it does not fail on the verb fail
	failing  work.Task

	mu      sync.Mutex
	notices []string
	jobs    []work.Job
	left    int // if not 0, the job at which it breaks down
}

var errBroken = errors.New("broken down")

func (m *model) Do(_ context.Context, job work.Job) (work.Outcome, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.left--; m.left == 0 {
		return work.Outcome{}, errBroken
	}
	m.jobs = append(m.jobs, job)
	var verbs []string
	for line := range strings.Lines(job.Text) {
		// The workloads of a stored campaign have arguments.
		if words := strings.Fields(line); slices.Contains(words, "foo") {
			verbs = append(verbs, words[0])
		} else {
			verbs = append(verbs, words...)
		}
	}
	if slices.Contains(verbs, "fail") && !m.mended || job.Task == m.failing {
		return work.Outcome{Trouble: work.Failed, Error: "QEMU is gone"}, nil
	}
	o := work.Outcome{Input: job.Input, Verdict: &report.Verdict{Recoveries: 2, States: 4, Decided: 2}}
	if job.Task.Seeks() {
		o.Rate = work.Rate{Recordings: 30}
	}
	for _, bug := range m.bugs {
		if !work.Among(strings.Fields(bug.verbs), verbs) || job.Task.Seeks() &&
			(bug.title != job.Sought.Title || bug.elusive) {
			continue
		}
		f := report.Finding{Level: cmp.Or(bug.level, specs.Bug), Kind: cmp.Or(bug.kind, verifier.LostData),
			Title: bug.title, Reruns: 5}
		if f.Flaky = bug.flaky; !f.Flaky {
			f.Reproduced = f.Reruns
		}
		if o.Verdict.Findings = append(o.Verdict.Findings, f); job.Task.Seeks() {
			verbs, o.Rate = strings.Fields(bug.verbs), work.Rate{Shown: 3, Recordings: 3}
			break
		}
	}
	o.Input.Text = strings.Join(verbs, "\n") + "\n"
	for _, verb := range verbs {
		o.Operations = append(o.Operations, work.Operation{Name: verb, Succeeded: verb != "chown"})
		o.Hits = append(o.Hits, coverage.Hit{Point: coverage.Point(1<<63 + uint64(verb[0])), Function: verb[:1]})
	}
	if len(o.Verdict.Findings) == 0 {
		return o, nil
	}
	return o, keep(m.incoming, job.Name, o.Input.Text, &o.Verdict.Findings[0])
}

// keep makes a folder that report.Load reads.
func keep(parent, name, text string, f *report.Finding) (err error) {
	if f.Dir, err = report.NewFolder(parent, "kept"); err != nil {
		return err
	}
	kept, err := json.Marshal(report.Kept{Version: 1, Finding: *f, Setting: report.Setting{FS: "ext4"}, Name: name})
	for file, data := range map[string]string{"finding.json": string(kept), "workload.pcw": "# fs: ext4\n" + text,
		"report.txt": ""} {
		err = errors.Join(err, os.WriteFile(filepath.Join(f.Dir, file), []byte(data), 0o666))
	}
	return err
}

// A list is a source of given workloads.
type list []string

func (l list) Plan(number int64, _ []Entry) (Plan, bool) {
	if number >= int64(len(l)) {
		return Plan{}, false
	}
	return Plan{Job: work.Job{Task: work.Screen, Input: work.Input{Text: l[number]}}}, true
}

func (list) Done(Plan, work.Outcome) error { return nil }

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func check(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func subject() Subject {
	return Subject{Source: "fuzz", FS: "ext4", Kernel: "6.12", KernelDigest: "sha256:aa"}
}

// conduct runs the campaign in dir once, and reads it as another process would.
func conduct(t failer, dir string, m *model, source Source, slots int, known Known) (Status, error) {
	t.Helper()
	s := subject()
	s.SpecDigest = m.spec
	c, err := Open(dir, s, known)
	check(t, err)
	m.incoming, m.notices = c.Incoming(), c.Notices()
	runErr := c.Run(context.Background(), source, m, Options{Slots: func() int { return slots }})
	check(t, c.Close())
	return statusOf(t, dir), runErr
}

func statusOf(t failer, dir string) Status {
	t.Helper()
	r, err := Read(dir)
	check(t, err)
	defer r.Close()
	status, err := r.Status()
	check(t, err)
	return status
}

func summary(groups []Group) (lines []string) {
	for _, g := range groups {
		lines = append(lines, fmt.Sprintf("%s x%d", g.Signature(), g.Count))
	}
	return lines
}

func TestGrouping(t *testing.T) {
	for name, c := range map[string]struct {
		bugs      []plantedBug
		workloads list
		want      []string
	}{
		"one title, two causes": {
			[]plantedBug{{kind: verifier.LostName, title: "gone", verbs: "link unlink"}, {kind: verifier.LostName, title: "gone", verbs: "rename"}},
			list{"link chmod unlink", "write", "unlink link", "rename truncate", "falloc link unlink"},
			[]string{"gone <- link unlink x3", "gone <- rename x1"},
		},
		"two of the oracle's titles stay apart": {
			[]plantedBug{{kind: verifier.BrokenRename, title: "both", verbs: "rename fsync"}, {kind: verifier.BrokenRename, title: "neither", verbs: "rename sync"}},
			list{"rename fsync", "rename sync"},
			[]string{"both <- rename x1", "neither <- rename x1"},
		},
		"two symptoms of one damage are one bug": {
			[]plantedBug{{kind: verifier.Checker, title: "bitmap", verbs: "falloc fsync"}, {kind: verifier.Unmountable, title: "mount", verbs: "write falloc"}},
			list{"falloc fsync link", "write falloc", "write falloc fsync"},
			[]string{"bitmap <- falloc x3"},
		},
		"a graver level is not hidden by a milder one": {
			[]plantedBug{{level: specs.Advisory, title: "hang", verbs: "write"}, {title: "hang", verbs: "rename"}},
			list{"write", "rename"},
			[]string{"hang <- rename x1", "hang <- write x1"},
		},
		"two causes with no ingredients stay apart": {
			[]plantedBug{{title: "lost", verbs: "write sync fdatasync"},
				{title: "lost", verbs: "mkdir swrite write fsync"}},
			list{"write sync fdatasync", "mkdir swrite write fsync"},
			[]string{"lost <- fdatasync sync write x1", "lost <- fsync swrite write x1"},
		},
		"a cause with no ingredients explains only those that it has done without": {
			[]plantedBug{{title: "lost", verbs: "write fsync clone"}, {title: "lost", verbs: "write fsync"}},
			list{"write chmod fsync", "write fsync chmod sync", "write fsync clone"},
			[]string{"lost <- fsync write x2", "lost <- clone x1"},
		},
		"a cause that hides behind another comes out at the fourth": {
			[]plantedBug{{kind: verifier.LostName, title: "gone", verbs: "link mkdir"}, {kind: verifier.LostName, title: "gone", verbs: "rename"}},
			list{"link mkdir", "link mkdir", "link mkdir", "link rename"},
			[]string{"gone <- link x3", "gone <- rename x1"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := mustConduct(t, t.TempDir(), &model{bugs: c.bugs}, c.workloads)
			if got := summary(s.Findings); !slices.Equal(got, c.want) || !s.Found() {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}

func TestWhatHasNoVerdictIsCountedApart(t *testing.T) {
	m := &model{bugs: []plantedBug{{kind: verifier.LostData, title: "racy", verbs: "clone", elusive: true,
		flaky: true}}}
	s, err := conduct(t, t.TempDir(), m, list{"fail", "write chown", "write", "clone"}, 1, nil)
	check(t, err)
	got := fmt.Sprint(s.Done, s.Workloads, s.Failures, s.Recoveries, s.Decided, s.Coverage, s.Corpus, s.Unreproduced, len(s.Findings), s.Found(), s.Operations)
	if want := "4 3 1 6 0.5 2 1 1 0 false [{chown 1 0} {clone 1 1} {write 2 2}]"; got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	for _, part := range []string{"QEMU is gone", "not again   racy", "never succeeded: chown"} {
		if !strings.Contains(s.Text(), part) {
			t.Errorf("%q is missing from:\n%s", part, s.Text())
		}
	}
}

func TestAFailedTriageClearsNothing(t *testing.T) {
	dir, bugs := t.TempDir(), []plantedBug{{title: "gone", verbs: "link"}}
	s, err := conduct(t, dir, &model{bugs: bugs, failing: work.Triage}, list{"link"}, 1, nil)
	if check(t, err); !s.Found() || s.Failures != 1 || len(s.Findings) != 0 {
		t.Errorf("after the failure:\n%s", s.Text())
	}
	if s, err = conduct(t, dir, &model{bugs: bugs}, list{"link"}, 1, nil); err != nil || len(s.Findings) != 1 {
		t.Errorf("after resuming, %v:\n%s", err, s.Text())
	}
}

func TestAKnownBugThatAwaitsTriageChangesNoExitCode(t *testing.T) {
	dir, bugs := t.TempDir(), []plantedBug{{title: "gone", verbs: "link"}}
	for _, line := range []string{"gone <- link", "gone <- rename", "gone"} {
		known, err := parseKnown("known", []byte(line))
		check(t, err)
		s, err := conduct(t, dir, &model{bugs: bugs, failing: work.Triage}, list{"link"}, 1, known)
		if check(t, err); len(s.Suspects) != 1 || s.Found() != strings.Contains(line, "rename") {
			t.Errorf("with %q:\n%s", line, s.Text())
		}
	}
}

// A suite is a list whose every workload matters.
type suite struct{ list }

func (s suite) Plan(number int64, _ []Entry) (Plan, bool) {
	p, ok := s.list.Plan(number, nil)
	p.Job.Task = work.Run
	return p, ok
}

func TestASuitesFailuresRunAgain(t *testing.T) {
	dir := t.TempDir()
	for i, want := range []string{"3 2 1", "3 2 1", "3 3 0"} {
		s, err := conduct(t, dir, &model{mended: i == 2}, suite{list{"write", "fail", "link"}}, 1, nil)
		if got := fmt.Sprint(s.Done, s.Workloads, s.Failures); err != nil || got != want {
			t.Errorf("run %d: done, workloads and failures are %s, want %s; %v", i, got, want, err)
		}
	}
}

func TestAKnownBugHidesNoOtherSymptom(t *testing.T) {
	m := &model{bugs: []plantedBug{{kind: verifier.KernelReport, title: "WARNING", verbs: "rename sync"}, {kind: verifier.KernelReport, title: "oops", verbs: "rename fsync"}}}
	s, err := conduct(t, t.TempDir(), m, list{"rename sync", "rename fsync"}, 1, readings("WARNING"))
	if check(t, err); !s.Found() || !strings.Contains(s.Text(), "also: oops <- rename") {
		t.Errorf("got:\n%s", s.Text())
	}
}

func TestAToolThatAlwaysFailsStops(t *testing.T) {
	s, err := conduct(t, t.TempDir(), &model{}, slices.Repeat(list{"fail"}, 100), 1, nil)
	if err == nil || !strings.Contains(err.Error(), "QEMU is gone") || s.Failures != mostFailures {
		t.Errorf("got %v after %d failures", err, s.Failures)
	}
}

func TestKnownBugsAreLeftOutUntilTheFileChanges(t *testing.T) {
	dir, m := t.TempDir(), &model{bugs: []plantedBug{{kind: verifier.LostName, title: "a name is gone", verbs: "link unlink"}}}
	for _, c := range []struct {
		text  string
		found bool
	}{{"name is gone <- link", false}, {"a name is gone <- link rename", true}, {"\ufeff# mine\r\n  a  name\r\n", false}, {"", true}} {
		known, err := parseKnown("known", []byte(c.text))
		check(t, err)
		s, err := conduct(t, dir, m, list{"link unlink"}, 1, known)
		check(t, err)
		if s.Found() != c.found || len(s.Known)+len(s.Findings) != 1 {
			t.Errorf("with %q: findings %q, known %q", c.text, summary(s.Findings), summary(s.Known))
		}
	}
}

func TestBadKnownFiles(t *testing.T) {
	for text, want := range map[string]string{"ok\n<- link": "known:2: a title", "# known-bugs 2": "version 2", "a\x00b": "NUL"} {
		if _, err := parseKnown("known", []byte(text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

// However often it breaks off, a campaign counts each workload once, and keeps each group with its folder.
func TestResume(t *testing.T) {
	root := t.TempDir()
	bugs := []plantedBug{{kind: verifier.LostName, title: "gone", verbs: "link unlink"}, {kind: verifier.Checker, title: "bitmap", verbs: "falloc"}}
	verbs := rapid.SliceOfN(rapid.SampledFrom([]string{"link", "unlink", "falloc", "write"}), 1, 3)
	rapid.Check(t, func(t *rapid.T) {
		dir, err := os.MkdirTemp(root, "")
		check(t, err)
		var source list
		shown := map[string]bool{}
		for _, w := range rapid.SliceOfN(verbs, 1, 12).Draw(t, "workloads") {
			source = append(source, strings.Join(w, " "))
			for _, bug := range bugs {
				if work.Among(strings.Fields(bug.verbs), w) {
					shown[bug.title] = true
					break
				}
			}
		}
		var s Status
		for _, left := range append(rapid.SliceOfN(rapid.IntRange(1, 6), 0, 2).Draw(t, "breaks"), 0) {
			before := len(s.Findings)
			if s, err = conduct(t, dir, &model{bugs: bugs, left: left}, source, rapid.IntRange(1, 3).Draw(t, "slots"), nil); !errors.Is(err, errBroken) {
				check(t, err)
			}
			if len(s.Findings) < before {
				t.Fatalf("%d findings are left of %d", len(s.Findings), before)
			}
		}
		for _, g := range s.Findings {
			_, err := os.Stat(g.Dir)
			check(t, err)
			delete(shown, g.Title)
		}
		if s.Workloads != int64(len(source)) || s.Done != s.Workloads || len(shown) > 0 || len(s.Suspects) > 0 {
			t.Fatalf("of %d workloads, not found: %v\n%s", len(source), shown, s.Text())
		}
	})
}

func TestRefusals(t *testing.T) {
	dir := t.TempDir()
	refused := func(s Subject, want string) {
		t.Helper()
		if _, err := Open(dir, s, nil); !usage.Is(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	c, err := Open(dir, Subject{FS: "mistyped"}, nil)
	check(t, err)
	check(t, c.Close())
	_, err = conduct(t, dir, &model{}, list{"write"}, 1, nil)
	check(t, err)
	c, err = Open(dir, subject(), nil)
	check(t, err)
	refused(subject(), "another process")
	if !running(dir) {
		t.Error("an open campaign is not running")
	}
	if check(t, c.Close()); running(dir) {
		t.Error("a closed campaign is running")
	}
	for want, change := range map[string]func(*Subject){
		"tests ext4, not xfs": func(s *Subject) { s.FS = "xfs" },
		"sha256:bb":           func(s *Subject) { s.KernelDigest = "sha256:bb" },
		"fast_commit":         func(s *Subject) { s.Flags.MkfsOpts = "-O fast_commit" },
	} {
		other := subject()
		change(&other)
		refused(other, want)
	}
	db, _, err := openDB(dir, "")
	check(t, err)
	_, err = db.Exec("PRAGMA user_version = 99")
	check(t, errors.Join(err, db.Close()))
	refused(subject(), "version 99")
	check(t, os.WriteFile(filepath.Join(dir, dbFile), []byte(strings.Repeat("not a database\n", 100)), 0o666))
	refused(subject(), "damaged")
}
