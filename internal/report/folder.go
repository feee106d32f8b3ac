package report

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/powercut/powercut/internal/logstates"
	"github.com/powercut/powercut/internal/pipeline"
	"github.com/powercut/powercut/qemuhook"
	"github.com/powercut/powercut/snapshots"
	"github.com/powercut/powercut/specs"
)

// Output keeps findings in a folder, which it makes when there is first something to keep. It is safe for concurrent use.
type Output struct {
	Dir     string
	Base    snapshots.Image
	Setting Setting
	Profile *specs.Profile
	Recipe  Recipe
	KeepAll bool // every in-order state too

	mu    sync.Mutex
	store *snapshots.Store
}

// Close removes all that Output made but the kept folders.
func (o *Output) Close() error {
	if o.store == nil {
		return nil
	}
	return o.store.Close()
}

func (o *Output) open() (store *snapshots.Store, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.store == nil {
		o.store, err = snapshots.Open(o.Dir, o.Base)
	}
	return o.store, err
}

// claim calls create with stem, stem-2 and so on, until one is not taken.
func claim(stem string, create func(name string) error) error {
	err := create(stem)
	for n := 2; errors.Is(err, fs.ErrExist); n++ {
		err = create(fmt.Sprintf("%s-%d", stem, n))
	}
	return err
}

func (o *Output) stem(r *pipeline.Result, what string) string {
	name := filepath.Base(r.Workload.Name)
	return fmt.Sprintf("%.40s-%s-%s", strings.TrimLeft(strings.TrimSuffix(name, filepath.Ext(name)), "."), o.Setting.FS, what)
}

// Conclude keeps a result and words it. It does the latter even after an error, since a finding outweighs its folder.
func (o *Output) Conclude(ctx context.Context, r *pipeline.Result) (string, *Verdict, error) {
	dirs, err := o.keep(r)
	text, verdict := Text(r, dirs), NewVerdict(r, dirs)
	if err == nil && o.KeepAll && r.Recording != nil {
		var kept int
		if verdict.StatesDir, kept, err = o.keepStates(ctx, r); err == nil {
			text += fmt.Sprintf("  %d in-order states kept in %s\n", kept, verdict.StatesDir)
		}
	}
	return text, verdict, err
}

// keep gives each finding a folder of its own, and returns their paths. Those that it could not make are empty.
func (o *Output) keep(r *pipeline.Result) ([]string, error) {
	dirs := make([]string, len(r.Findings))
	for i, f := range r.Findings {
		store, err := o.open()
		if err != nil {
			return dirs, err
		}
		image, changed := o.Base, []int64(nil)
		if f.State != nil {
			image, changed = f.State, f.State.Changed()
		}
		err = claim(o.stem(r, string(f.Kind)), func(name string) (err error) {
			dirs[i], err = store.Keep(name, image, changed)
			return err
		})
		if err == nil {
			err = o.describeIn(dirs[i], r, f)
		}
		if err != nil {
			return dirs, err
		}
	}
	return dirs, nil
}

// describeIn writes finding.json last, so that a folder which has it is whole.
func (o *Output) describeIn(dir string, r *pipeline.Result, f pipeline.Finding) error {
	s := o.newKept(r, f)
	if f.State != nil {
		if err := writeFile(dir, "writes.log", func(w io.Writer) error { return qemuhook.WriteLog(w, r.Recording.Log) }); err != nil {
			return err
		}
	}
	err := errors.Join(
		os.WriteFile(filepath.Join(dir, "workload.pcw"), []byte(r.Workload.String()), 0o666),
		os.WriteFile(filepath.Join(dir, "report.txt"), []byte(o.reportText(r, f)), 0o666))
	if err != nil {
		return err
	}
	return writeFile(dir, "finding.json", func(w io.Writer) error { return json.NewEncoder(w).Encode(s) })
}

func writeFile(dir, name string, write func(io.Writer) error) error {
	f, err := os.Create(filepath.Join(dir, name))
	if err != nil {
		return err
	}
	return errors.Join(write(f), f.Close())
}

func (o *Output) reportText(r *pipeline.Result, f pipeline.Finding) string {
	var b strings.Builder
	fmt.Fprintf(&b, "%s: %s\n\n", o.Setting.FS, f.Title)
	rows := []row{{"level", string(f.Level)}, {"kind", string(f.Kind)}, {"kernel", o.Setting.Kernel}, {"image", o.Recipe.Image}}
	if o.Recipe.Image == "" {
		rows = append(rows, row{"mkfs", strings.ReplaceAll(strings.Join(o.Profile.Mkfs.Args, " "), specs.Device, "DEVICE")})
	}
	rows = append(rows, row{"mount", o.Profile.MountOptions}, row{"recovery", o.Recipe.RecoverOpts}, row{"workload", r.Workload.Name})
	writeRows(&b, "", append(rows, describe(r, f)...))
	const mostOps = 60
	b.WriteString("\nThe workload, with its line numbers:\n\n")
	for _, op := range r.Workload.Ops[:min(len(r.Workload.Ops), mostOps)] {
		fmt.Fprintf(&b, "%6d  %s\n", op.Line, op)
	}
	if more := len(r.Workload.Ops) - mostOps; more > 0 {
		fmt.Fprintf(&b, "        and %s, in workload.pcw\n", Plural(more, "more operation"))
	}
	if len(f.Words) > 0 {
		fmt.Fprintf(&b, "\nIn the kernel's or the checker's words:\n\n  %s\n", strings.Join(f.Words, "\n  "))
	}
	return Printable(b.String())
}

// keepStates keeps every in-order state of a result, as powercut states does, with the log beside them.
func (o *Output) keepStates(ctx context.Context, r *pipeline.Result) (dir string, kept int, err error) {
	if err := os.MkdirAll(o.Dir, 0o777); err != nil {
		return "", 0, err
	}
	err = claim(o.stem(r, "states"), func(name string) error {
		dir = filepath.Join(o.Dir, name)
		return os.Mkdir(dir, 0o777)
	})
	if err == nil {
		err = writeFile(dir, "writes.log", func(w io.Writer) error { return qemuhook.WriteLog(w, r.Recording.Log) })
	}
	if err != nil {
		return "", 0, err
	}
	summary, err := logstates.Keep(ctx, r.Space, o.Base, r.Recording.Log, logstates.Options{Out: dir})
	return dir, summary.Kept, err
}
