package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"time"

	"github.com/powercut/powercut/bench/internal/meter"
	"github.com/powercut/powercut/bench/internal/results"
)

const (
	// pollEvery is how often the clock and the folder of findings are looked at.
	pollEvery = 250 * time.Millisecond
	// settleTime is for how long after a change of that folder status is asked at each poll.
	// A finding's folder moves into place before the database lists it.
	settleTime = time.Second
	statusTime = 30 * time.Second
)

// A campaign is one run of fuzz in a new folder.
type campaign struct {
	results.Setting
	name        string
	flags       []string
	sampleEvery time.Duration // how often status is asked while no finding comes
	// only, if not empty, is the text of a workload. The campaign runs that first, and ends once it is done.
	only string
}

// watch runs the campaign, and notes what it reports. The result has what there is, also after an error.
func (c campaign) watch(ctx context.Context, o options) (results.Result, error) {
	r := results.Result{Setting: c.Setting}
	home, binary := filepath.Join(o.out, "campaigns", c.name), binaryPath(o.out, c.Binary)
	args, err := c.prepare(home)
	if err != nil {
		return r, err
	}
	log, err := os.Create(filepath.Join(home, "log"))
	if err != nil {
		return r, err
	}
	defer log.Close()
	process, err := meter.Start(ctx, log, binary, args...)
	if err != nil {
		return r, err
	}
	defer func() { _ = process.Stop() }() // the exit code tells only of findings
	w := watcher{campaign: c, process: process, binary: binary, dir: filepath.Join(home, "dir"), stretch: o.stretch}
	if err := w.follow(ctx, &r); err != nil {
		return r, fmt.Errorf("%w; see %s", err, log.Name())
	}
	return r, nil
}

// prepare empties the campaign's home, and returns the arguments of powercut.
func (c campaign) prepare(home string) (_ []string, err error) {
	if err := errors.Join(os.RemoveAll(home), os.MkdirAll(home, 0o777)); err != nil {
		return nil, err
	}
	args := []string{"fuzz", "--fs", c.FS, "--dir", filepath.Join(home, "dir"), "--seed", strconv.Itoa(c.Seed),
		"--jobs", "1", "--accel", c.Accel}
	if c.Kernel != "" {
		args = append(args, "--kernel", c.Kernel)
	}
	if c.only != "" {
		path := filepath.Join(home, "only.pcw")
		args = append(args, "--corpus", path)
		err = os.WriteFile(path, []byte(c.only), 0o666)
	}
	return append(args, c.flags...), err
}

// A watcher follows a running campaign from outside its process tree, so that nothing it does is charged.
type watcher struct {
	campaign
	process     *meter.Process
	binary, dir string
	stretch     float64

	findingsTime   time.Time // the modification time of findings/
	changed, asked time.Time
}

func (w *watcher) follow(ctx context.Context, r *results.Result) error {
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ticker.C:
		case <-w.process.Ended():
			_ = w.sample(ctx, w.process.Read(), r) // it may have ended before it had a status
			return errors.Join(errors.New("fuzz ended early"), w.process.Stop())
		}
		reading := w.process.Read()
		spent := reading.Charge(w.stretch) >= w.Budget
		if !spent && !w.due(time.Now()) {
			continue
		}
		// A campaign that is starting has no status, so only the last one must come.
		err := w.sample(ctx, reading, r)
		if spent || err == nil && w.only != "" && r.Last().Done > 0 {
			return err
		}
	}
}

// due says whether status is to be asked. That takes CPU time from the other campaigns, so it is kept rare.
func (w *watcher) due(now time.Time) bool {
	if _, err := os.Stat(filepath.Join(w.dir, "campaign.db")); err != nil {
		return false
	}
	info, err := os.Stat(filepath.Join(w.dir, "findings"))
	if err == nil && !info.ModTime().Equal(w.findingsTime) {
		w.findingsTime, w.changed = info.ModTime(), now
	}
	return now.Sub(w.changed) < settleTime || now.Sub(w.asked) > w.sampleEvery-pollEvery/2
}

func (w *watcher) sample(ctx context.Context, reading meter.Reading, r *results.Result) error {
	ctx, cancel := context.WithTimeout(ctx, statusTime)
	defer cancel()
	asked := time.Now()
	// The exit code is 1 where there are findings, so the output decides.
	output, runErr := exec.CommandContext(ctx, w.binary, "status", "--json", w.dir).Output()
	if err := addStatus(r, output, reading, min(reading.Charge(w.stretch), w.Budget)); err != nil {
		return fmt.Errorf("status: %w", errors.Join(runErr, err))
	}
	w.asked = asked
	return nil
}
