package agent

import "github.com/powercut/powercut/specs"

// afterMount issues the calls that follow every mount. A kernel that lacks one
// also lacks the feature that needs it, so no workload can have used that.
func afterMount(calls []specs.MountCall) error {
	for _, c := range calls {
		if _, err := issue(c.Call); err != nil && !absent(err) {
			return refused(c.Name, ".", err)
		}
	}
	return nil
}
