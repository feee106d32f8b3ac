package verifier

import (
	"context"
	"io"
	"slices"
	"strings"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/tree"
)

// A session is a series of steps on one loaded image, with what they found and read.
type session struct {
	guest   Guest
	profile *specs.Profile
	image   io.ReaderAt

	findings []Finding
	used     []int64 // read outside the walks
	walks    []walk
	tainted  bool // the kernel has complained, or is gone
	hung     bool
}

type walk struct {
	tree  *tree.Tree
	reads []int64
}

func newSession(guest Guest, profile *specs.Profile, image io.ReaderAt) *session {
	guest.Load(image)
	guest.KernelLog()
	return &session{guest: guest, profile: profile, image: image}
}

func (s *session) noteReads() { s.used = append(s.used, s.guest.Reads()...) }

// runSteps says whether the recovery can go on after them.
func (s *session) runSteps(ctx context.Context, steps []specs.Step) (bool, error) {
	for _, step := range steps {
		var ok bool
		var err error
		switch step {
		case specs.Check:
			ok, err = s.runChecker(ctx, s.profile.Check)
		case specs.Repair:
			ok, err = s.runChecker(ctx, s.profile.Repair)
		case specs.Mount:
			var t *tree.Tree
			t, err = s.visit(ctx, strings.Trim(s.profile.MountOptions+","+s.profile.CheckOptions, ","), AtSecondMount)
			ok = t != nil
		}
		if !ok {
			return false, err
		}
	}
	return true, nil
}

// visit mounts, walks and unmounts. It returns no tree if that did not work.
func (s *session) visit(ctx context.Context, options string, phase Phase) (*tree.Tree, error) {
	if ok, err := s.mount(ctx, options, phase); !ok {
		return nil, err
	}
	t, err := s.walk(ctx)
	if err == nil {
		err = s.unmount(ctx)
	}
	if err != nil || s.tainted {
		return nil, err
	}
	return t, nil
}

func (s *session) mount(ctx context.Context, options string, phase Phase) (bool, error) {
	fault, err := s.guest.Mount(ctx, options)
	if fault != nil {
		s.refused(MountFails, phase, fault)
	}
	return err == nil && fault == nil, err
}

func (s *session) walk(ctx context.Context) (*tree.Tree, error) {
	s.noteReads()
	t, err := s.guest.Walk(ctx)
	if err == nil {
		s.walks = append(s.walks, walk{t, s.guest.Reads()})
	}
	return t, err
}

func (s *session) unmount(ctx context.Context) error {
	fault, err := s.guest.Unmount(ctx)
	if fault != nil {
		s.refused(WriteFails, AfterRecovery, fault)
	} else if err == nil {
		s.report(KernelReports(s.guest.KernelLog(), s.profile))
	}
	return err
}

func (s *session) report(reports []Finding) {
	s.findings, s.tainted = append(s.findings, reports...), s.tainted || len(reports) > 0
}

// callFails returns the finding for a call that the file system refuses.
func callFails(code Code, phase Phase, fault tree.Fault) Finding {
	f := bug(Symptom{Code: code, Phase: phase, Subject: fault.Call, Detail: fault.Reason()})
	f.Path = fault.Path
	return f
}

// refused adds the finding for a failed call. The file system's error lines explain it, so they are not one of their own.
func (s *session) refused(code Code, phase Phase, fault *tree.Fault) {
	log := s.guest.KernelLog()
	f := callFails(code, phase, *fault).quoting(log)
	if line := firstErrorLine(log, s.profile); line != "" {
		f.Detail += " (" + stable(line) + ")"
	}
	s.findings, s.tainted = append(s.findings, f), true
	s.report(slices.DeleteFunc(KernelReports(log, s.profile), func(f Finding) bool { return f.Code == KernelLogsError }))
}

// runChecker says whether the program found the disk clean, or made it so.
func (s *session) runChecker(ctx context.Context, command specs.Command) (bool, error) {
	exit, output, err := s.guest.Run(ctx, command)
	if err != nil {
		return false, err
	}
	f, damaged, err := readChecker(command, exit, output)
	if damaged {
		s.findings = append(s.findings, f)
	}
	return err == nil && !damaged, err
}
