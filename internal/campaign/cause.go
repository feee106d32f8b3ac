package campaign

import (
	"slices"
	"strings"

	"github.com/powercut/powercut/internal/work"
	"github.com/powercut/powercut/verifier"
	"github.com/powercut/powercut/workload"
)

// A Cause tells one bug from another: what goes wrong, and what a minimal workload has to do for that.
type Cause struct {
	work.Symptom
	// Ingredients are sorted.
	Ingredients []string `json:"ingredients"`
}

// Signature spells a cause as a line of a file of known bugs.
func (c Cause) Signature() string {
	if len(c.Ingredients) == 0 {
		return c.Title
	}
	return c.Title + needs + strings.Join(c.Ingredients, " ")
}

// ingredientsOf lists the kinds of operation that succeeded, without those that nearly
// every workload needs: making files, and syncing. Operations that stand in for each other count as one.
func ingredientsOf(o work.Outcome) []string {
	ingredients := []string{}
	for _, op := range slices.Concat(o.Operations, o.Others) {
		name := workload.Verb(op.Name)
		switch name {
		case workload.Creat, workload.Mkdir, workload.Open, workload.Close, workload.Read, workload.Thaw,
			workload.Write, workload.Append, workload.Swrite, workload.Mwrite,
			workload.Fsync, workload.Fdatasync, workload.Msync, workload.Sync, workload.Syncrange, workload.Freeze, workload.Remount:
			continue
		case workload.Dswrite:
			name = workload.Dwrite
		case workload.Exchange:
			name = workload.Rename
		case workload.Linkfd:
			name = workload.Link
		case workload.Rmdir, workload.Tmpfile:
			name = workload.Unlink
		case workload.Removexattr:
			name = workload.Setxattr
		}
		if op.Succeeded {
			ingredients = append(ingredients, string(name))
		}
	}
	slices.Sort(ingredients)
	return slices.Compact(ingredients)
}

func within(some, all []string) bool {
	return !slices.ContainsFunc(some, func(s string) bool { return !slices.Contains(all, s) })
}

// quoted says that the title is the kernel's or the checker's own diagnosis. The oracle's titles say only which promise is broken.
func (c Cause) quoted() bool {
	return c.Kind == verifier.KernelReport || c.Kind == verifier.Checker || c.Kind == verifier.Unmountable
}

// explains says whether the cause of a minimal workload is likely that of another, which may not be minimal.
func (c Cause) explains(other Cause) bool {
	return c.Covers(other.Symptom) && (c.quoted() || c.Title == verifier.UnflushedSync || within(c.Ingredients, other.Ingredients))
}

// sameAs compares the causes of two minimal workloads. Damaged structures have many symptoms, of
// which a checker names only the first, so there the same ingredients make the same bug.
func (c Cause) sameAs(other Cause) bool {
	return c.explains(other) || other.explains(c) ||
		c.quoted() && other.quoted() && len(c.Ingredients) > 0 && slices.Equal(c.Ingredients, other.Ingredients)
}
