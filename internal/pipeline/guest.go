package pipeline

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/sirupsen/logrus"

	"github.com/powercut/powercut/internal/agent"
	"github.com/powercut/powercut/internal/vm"
	"github.com/powercut/powercut/qemuhook"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/validfinder"
	"github.com/powercut/powercut/workload"
)

// A guest is a VM as the verifier sees it: one with just the exported disk.
type guest struct {
	*vm.Guest
	*qemuhook.Export
	profile *specs.Profile
	log     logrus.FieldLogger
	stats   *meter
	loans   int
	timed   bool // its requests count as a recovery's
	spoilt  bool // its kernel has complained or stopped
}

func (g *guest) call(ctx context.Context, request agent.Request) (agent.Reply, error) {
	began := time.Now()
	reply, err := g.Call(ctx, request)
	if g.timed {
		g.stats.add(func(s *Stats) { s.Phases[request.Action] += time.Since(began) })
	}
	for _, line := range reply.Log {
		g.log.Debug("kernel: ", line)
	}
	return reply, err
}

func (g *guest) act(ctx context.Context, action agent.Action) (*tree.Fault, error) {
	reply, err := g.call(ctx, agent.Request{Action: action})
	return reply.Fault, err
}

// Fixed times make equal recoveries write equal bytes, so that the checker need not
// see them twice. They lie in 2033, later than any image's own, and a day apart.
const (
	workloadClock = 2_000_000_000
	recoveryClock = workloadClock + 24*60*60
	baseClock     = workloadClock - 24*60*60
)

func (g *guest) mount(ctx context.Context, disk agent.Disk, options string, clock int64) (*tree.Fault, error) {
	reply, err := g.call(ctx, agent.Request{Action: agent.Mount, Clock: clock, Disk: disk, Type: g.profile.Type, Options: options,
		Forget: g.profile.ForgetDevice, States: g.profile.States, Global: g.profile.Global, Background: g.profile.Background,
		Mounter: g.profile.Mounter, ByName: g.profile.ByName, Flat: g.profile.Flat})
	return reply.Fault, err
}

// Mount returns once the background work that the mount resumes is done, which is part of the recovery.
func (g *guest) Mount(ctx context.Context, options string) (*tree.Fault, error) {
	fault, err := g.mount(ctx, agent.Exported, options, recoveryClock)
	resumes := slices.ContainsFunc(g.profile.Background, func(work specs.Background) bool { return work.Resumes })
	if fault != nil || err != nil || !resumes {
		return fault, err
	}
	return g.act(ctx, agent.Resumed)
}

func (g *guest) Protect(ctx context.Context) (*tree.Fault, error) { return g.act(ctx, agent.Protect) }
func (g *guest) Probe(ctx context.Context) (*tree.Fault, error)   { return g.act(ctx, agent.Probe) }
func (g *guest) Unmount(ctx context.Context) (*tree.Fault, error) { return g.act(ctx, agent.Unmount) }

func (g *guest) Walk(ctx context.Context) (*tree.Tree, error) {
	reply, err := g.call(ctx, agent.Request{Action: agent.Walk})
	if reply.Tree != nil && g.profile.LooseLinks {
		for _, n := range reply.Tree.Inodes {
			if n.Type == tree.Directory {
				n.Links = 1 // which says that subdirectories are not counted
			}
		}
	}
	return reply.Tree, err
}

func (g *guest) Run(ctx context.Context, command specs.Command) (int, string, error) {
	return g.run(ctx, command, recoveryClock)
}

func (g *guest) run(ctx context.Context, command specs.Command, clock int64) (int, string, error) {
	reply, err := g.call(ctx, agent.Request{Action: agent.Run, Clock: clock, Disk: agent.Exported, Args: command.Args, Env: command.Env, Forget: g.profile.ForgetDevice})
	return reply.Exit, reply.Output, err
}

// A refusal is a fault of the file system with no crash before it. It ends a
// recording or a rerun as an error does, and then becomes a finding.
type refusal struct{ tree.Fault }

func (r *refusal) Error() string { return fmt.Sprintf("%s fails: %v", r.Call, r.Reason()) }

func must(fault *tree.Fault, err error) error {
	if fault != nil {
		return &refusal{*fault}
	}
	return err
}

func (g *guest) do(ctx context.Context, index int, op workload.Op, observe bool) (validfinder.Result, error) {
	reply, err := g.call(ctx, agent.Request{Action: agent.Do, Op: &op, Index: index, Observe: observe})
	return reply.Result, must(reply.Fault, err)
}
