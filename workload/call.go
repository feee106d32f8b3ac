package workload

import (
	"errors"
	"strings"
)

// Words splits Text. The first word is "ioctl" or a short name, in lower case.
func (c *Call) Words() []Word {
	words, _ := split(c.Text) // Text is what join made
	return words
}

// ReadIoctl is the inverse of Call.Words. It does not check that handles are open.
func ReadIoctl(words []Word, ioctls Ioctls) (Op, error) {
	if len(words) == 0 {
		return Op{}, errors.New("the operation has no words")
	}
	return (&parser{ioctls: ioctls}).readIoctl(Verb(strings.ToLower(string(words[0]))), words[1:])
}

// FileWord is the inverse of Word.File. The path counts only if there is no handle.
func FileWord(p Path, h Handle) Word {
	if h != "" {
		return h.word()
	}
	return p.word()
}
