package screen

import (
	"slices"

	"github.com/powercut/powercut/statex"
)

// losingOneCache returns the states at a position in which one of several disks has lost its whole cache, and the
// others nothing. They show a flush that went to one disk and was also needed on another.
func (x *screening) losingOneCache(pos int) []statex.State {
	if x.Target.Profile.DiskCount() == 1 || !x.mayLose() {
		return nil
	}
	return slices.DeleteFunc(x.Space.LosingCaches(x.Recording.Log, pos), func(state statex.State) bool {
		return x.effort.Lose != statex.AnyLoss && len(state.Lost()) > x.effort.Lose
	})
}
