package repro

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"

	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/verifier"
	"github.com/powercut/powercut/workload"
)

// check prints the promise if it is kept, and otherwise what was found. It says why if shell cannot test the claim.
func (s *script) check(c *verifier.Claim) (whyNot string) {
	var fills []byte
	switch c.Aspect {
	case verifier.OfState, verifier.OfLinkCount, verifier.OfReadable, verifier.OfReserved:
		return "the check needs more than coreutils"
	case verifier.OfData:
		if fills = s.fillsFor(c); fills == nil {
			return "the check needs data that xfs_io cannot write"
		}
	}
	s.golden = promise(c, each(fills, func(b byte) string { return fmt.Sprintf("0x%02x", b) }, " or "))
	s.line("\nexists()\n{\n\tfound=\"no such name\"\n\t[ -e \"$1\" ] || [ -L \"$1\" ] || return\n\tfound=\"the name\"\n}\n")
	test := "exists "
	if c.Aspect != verifier.OfName {
		test = "as_promised "
		s.line("as_promised()\n{\n\texists \"$1\" || return")
		s.aspect(c, fills)
		s.line("}\n")
	}
	if c.Absent {
		test = "! " + test
	}
	condition := each(c.Paths, func(name string) string { return test + scratch(name) }, " ||\n   ")
	if c.Guard != "" {
		condition = "! exists " + scratch(c.Guard) + " || " + condition
	}
	s.line("if %s; then\n\techo %s\nelse\n\techo \"broken promise, found: $found\"\nfi", condition, shellWord(s.golden))
	return ""
}

func (s *script) aspect(c *verifier.Claim, fills []byte) {
	stat := func(format string) { s.line("\tfound=$(stat -c %s \"$1\")", format) }
	anyOf := func(spell func(string) string) {
		s.line("\t%s", cmp.Or(each(c.Values, func(v string) string { return `[ "$found" = "` + spell(v) + `" ]` }, " || "), "false"))
	}
	inHex := func(v string) string { return hex.EncodeToString([]byte(v)) }
	switch c.Aspect {
	case verifier.OfType:
		s.line("\tfound=$(LC_ALL=C stat -c %%F \"$1\")")
		s.line("\t%s", each(c.Values, func(t string) string { _, test := typeTest(t); return test }, " || "))
	case verifier.OfMode, verifier.OfOwner:
		stat(map[verifier.Aspect]string{verifier.OfMode: "%a", verifier.OfOwner: "%u:%g"}[c.Aspect])
		anyOf(func(v string) string { return v })
	case verifier.OfTarget:
		s.line("\tfound=$(readlink -n \"$1\" | to_hex)")
		anyOf(inHex)
	case verifier.OfXattr:
		s.require(". ./common/attr", "_require_attrs")
		s.line("\tfound=\"no such attribute\"")
		s.line("\t$GETFATTR_PROG -h --only-values -n %s \"$1\" >$tmp.value 2>>$seqres.full || return %d",
			shellWord(c.Key), map[bool]int{true: 0, false: 1}[c.MayLack])
		s.line("\tfound=$(to_hex <$tmp.value)")
		anyOf(inHex)
	case verifier.OfSize:
		stat("%s")
		s.line("\t(( %s ))", cmp.Or(sizes(c, "found == %d", "found >= %d && found <= %d", " || "), "0"))
	case verifier.OfIdentity:
		stat("%i")
		s.line("\t[ \"$found\" = \"$inode\" ]")
	case verifier.OfData:
		if !c.MayLack {
			s.line("\tfound=\"size $(stat -c %%s \"$1\")\"\n\t(( ${found#size } >= %d )) || return", c.Bytes.End)
		}
		s.line("\tfound=$(dd if=\"$1\" iflag=skip_bytes,count_bytes skip=%d count=%d status=none |\n\t\ttr -d '%s' | head -c 16 | to_hex)",
			c.Bytes.Start, c.Bytes.End-c.Bytes.Start, each(fills, func(b byte) string { return fmt.Sprintf(`\%03o`, b) }, ""))
		s.line("\t[ -z \"$found\" ]")
	}
}

// fillsFor returns the bytes that the test writes in place of a claim's patterns.
// It returns nil if one is unknown, or if they would not tell the wrong data from the right.
func (s *script) fillsFor(c *verifier.Claim) (fills []byte) {
	for _, pattern := range c.Patterns {
		sources := s.sourcesOf(c, pattern)
		if len(sources) != 1 {
			return nil
		}
		fills = append(fills, sources[0])
	}
	wrong := s.sourcesOf(c, c.Instead)
	if len(wrong) == 0 || slices.ContainsFunc(wrong, func(b byte) bool { return slices.Contains(fills, b) }) {
		return nil
	}
	slices.Sort(fills)
	return slices.Compact(fills)
}

// sourcesOf returns the fill bytes of all that can have put a pattern into a claim's bytes: a hole, or a write.
func (s *script) sourcesOf(c *verifier.Claim, pattern verifier.Pattern) (fills []byte) {
	matches := func(data verifier.Pattern) bool {
		for at := c.Bytes.Start; at < min(c.Bytes.Start+8, c.Bytes.End); at++ {
			if data[at%8] != pattern[at%8] {
				return false
			}
		}
		return true
	}
	if matches(verifier.Pattern{}) {
		return []byte{0}
	}
	writes := []workload.Verb{workload.Write, workload.Append, workload.Dwrite, workload.Swrite, workload.Dswrite, workload.Mwrite}
	for i, op := range s.ops() {
		if !slices.Contains(writes, op.Verb) {
			continue
		}
		found := op.Verb == workload.Append && matches(op.Pattern(i, c.Bytes.Start/tree.BlockSize))
		for block := op.Offset / tree.BlockSize; !found && block <= (op.Offset+op.Length-1)/tree.BlockSize; block++ {
			found = matches(op.Pattern(i, block))
		}
		if found && !slices.Contains(fills, fillByte(i, op)) {
			fills = append(fills, fillByte(i, op))
		}
	}
	return fills
}
