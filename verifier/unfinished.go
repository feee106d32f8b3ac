package verifier

import "github.com/powercut/powercut/validfinder"

// recordUnfinished notes when the inodes that a stepwise command has made are as the history has them. That
// is at its return, which promises them. If it has failed, another run may have stopped at another step.
func recordUnfinished(o *Oracle, t int, step *validfinder.Step) {
	if !step.Stepwise {
		return
	}
	finished := t
	if step.Errno != 0 {
		finished = forever
	}
	for _, change := range step.Inodes {
		if n := o.inodes[change.Inode]; n.created == t {
			n.finished = finished
		}
	}
}

func exemptIfUnfinished(j *judgement, n *inodeHistory) exemption {
	if j.Done < n.finished {
		return exemptsAll
	}
	return exemptsNothing
}
