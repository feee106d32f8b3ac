package pipeline

import (
	"context"
	"encoding/gob"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"github.com/powercut/powercut/internal/cache"
	"github.com/powercut/powercut/validfinder"
	"github.com/powercut/powercut/verifier"
	"github.com/powercut/powercut/workload"
)

// splits bounds the unmounts of one rerun. The strict oracle needs one after every modifying operation.
const splits = 32

// rerun finds the valid states of w. If the file system misbehaves even so, it returns findings instead.
func (s *Session) rerun(ctx context.Context, w *workload.Workload) (history *validfinder.History, findings []verifier.Finding, err error) {
	findings, err = s.unlessStalled(ctx, func(ctx context.Context, lend lender) (findings []verifier.Finding, err error) {
		history, findings, err = s.rerunOn(ctx, lend, w, s.prefixes)
		return findings, err
	})
	return history, findings, err
}

func (s *Session) rerunOn(ctx context.Context, lend lender, w *workload.Workload, prefixes *prefixCache) (history *validfinder.History, findings []verifier.Finding, err error) {
	err = lend(ctx, func(g *guest) error {
		g.KernelLog()
		r := s.newRerunner(g, w, prefixes)
		found, unstable, err := validfinder.Find(ctx, r.adapted(), w.Ops, s.splits(w))
		history = found
		if errors.As(err, new(*validfinder.UnrepeatableError)) {
			err = InputError{fmt.Errorf("%s: %w, so the workload has no valid states to compare with", w.Name, err)}
		}
		if findings, err = g.blame(err); unstable != nil {
			for _, f := range verifier.Unstable(unstable.Before, unstable.After) {
				f.PromisedAt, f.Source = unstable.Time, "a sync and a clean unmount after that operation, with no crash"
				findings = append(findings, f)
			}
			if len(findings) == 0 {
				findings = verifier.Structure(unstable.Before)
			}
			if len(findings) == 0 {
				return errors.New("two trees differ in their digests only")
			}
		}
		if history != nil {
			if departure := validfinder.Check(history, w.Ops); departure != nil {
				findings = append(findings, verifier.Departed(departure, w.Ops))
			}
		}
		if err == nil && len(findings) == 0 {
			prefixes.add(r.reached)
		}
		return err
	})
	return history, findings, err
}

func (s *Session) splits(w *workload.Workload) int {
	if s.config.Strict {
		return len(w.Ops)
	}
	return splits
}

// history is rerun through the cache. The key covers the executable, so the encoding needs no version.
func (s *Session) history(ctx context.Context, w *workload.Workload) (history *validfinder.History, findings []verifier.Finding, err error) {
	if s.config.AlwaysRerun || s.config.PrefixCache > 0 {
		return s.rerun(ctx, w)
	}
	const name = "history.gob"
	errFindings := errors.New("findings are not cached")
	calls := ""
	for _, op := range w.Ops {
		if op.Call != nil {
			calls += fmt.Sprint(*op.Call) // as the spec lays it out today
		}
	}
	dir, err := s.cache.Entry(ctx, historyKind, cache.KeyOf(s.identity, w.String(), calls, fmt.Sprint(s.splits(w))), func(dir string) error {
		if history, findings, err = s.rerun(ctx, w); err != nil {
			return err
		} else if len(findings) > 0 {
			return errFindings
		}
		f, err := os.Create(filepath.Join(dir, name))
		if err != nil {
			return err
		}
		return errors.Join(gob.NewEncoder(f).Encode(history), f.Close())
	})
	if errors.Is(err, errFindings) {
		return nil, findings, nil
	}
	if err != nil {
		return nil, nil, err
	}
	defer s.cache.Release(dir)
	if history != nil {
		return history, nil, nil
	}
	f, err := os.Open(filepath.Join(dir, name))
	if err != nil {
		return nil, nil, err
	}
	defer f.Close()
	if err := gob.NewDecoder(f).Decode(&history); err != nil {
		return nil, nil, fmt.Errorf("%s is damaged, so remove it: %w", dir, err)
	}
	return history, nil, nil
}
