package pipeline

import (
	"errors"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/verifier"
)

// blame sorts out how a run with no crash in it ended: what the kernel did wrong becomes findings.
// They come before a failed operation, which is then likely their effect.
func (g *guest) blame(err error) ([]verifier.Finding, error) {
	log := g.KernelLog()
	findings := verifier.KernelReports(log, g.profile)
	if stopped, ok := errors.AsType[*verifier.Stopped](err); ok {
		findings = stopped.Findings(log, g.profile)
	} else if refused, ok := errors.AsType[*refusal](err); ok {
		kind := verifier.LostData
		if refused.Call == "mount" {
			kind = verifier.Unmountable
		}
		findings = append(findings, verifier.Finding{Level: specs.Bug, Kind: kind, Title: "with no crash, " + refused.Error(), Path: refused.Path,
			Words: log[max(len(log)-10, 0):]})
	} else if len(findings) == 0 || err != nil && !errors.As(err, new(InputError)) {
		return nil, err
	}
	g.spoilt = true
	return findings, nil
}
