package specs

import "github.com/powercut/powercut/workload"

// Expand gives the words that follow "ioctl" in the long spelling of op: the name,
// the file and the fields. It gives nil unless op is an ioctl or short name of this spec.
func (s *Spec) Expand(op workload.Op) []workload.Word {
	if op.Call == nil {
		return nil
	}
	words := op.Call.Words()
	if len(words) == 0 {
		return nil
	}
	args := words[1:]
	if words[0] != workload.Word(workload.Ioctl) {
		short := s.operation(string(words[0]))
		if short == nil {
			return nil
		}
		args, _ = short.expand(args) // nil for another spec's short name of the same spelling
	}
	if len(args) < 2 || s.ioctls.Call(string(args[0])) == nil {
		return nil
	}
	args[0] = workload.Word(s.ioctls.Call(string(args[0])).Name)
	return args
}

// ShortFor gives the declared name of the ioctl that a short name stands for, or "".
func (s *Spec) ShortFor(name string) string {
	if short := s.operation(name); short != nil {
		return s.ioctls.Call(short.Call[0]).Name
	}
	return ""
}
