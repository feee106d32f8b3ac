package repro

import (
	"cmp"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"

	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/verifier"
	"github.com/powercut/powercut/workload"
)

// check prints the finding's promise if all claims hold, and otherwise what was found.
// It says why if shell cannot test them.
func (s *script) check(own *verifier.Claim) (whyNot string) {
	claims := own.Whole()
	tests, functions := testsFor(claims)
	s.line("\nexists()\n{\n\tfound=\"no such name\"")
	s.line("\t[ -e \"$1\" ] || [ -L \"$1\" ] || return\n\tfound=\"the name\"\n}\n")
	for _, f := range functions {
		s.line("%s()\n{", f.name)
		if f.files != nil {
			s.line("\t%s\n}\n", each(f.files, func(name string) string { return name + ` "$1"` }, " || "))
			continue
		}
		s.line("\texists \"$1\" || return")
		for _, aspect := range f.aspects {
			if whyNot := s.aspect(aspect, aspect == own); whyNot != "" {
				return whyNot
			}
		}
		s.line("}\n")
	}
	fills := s.fillsFor(own, true)
	s.golden = promise(own, each(fills, func(b byte) string { return fmt.Sprintf("0x%02x", b) }, " or "))
	s.line("if ! { %s; }; then\n\techo \"broken promise, found: $found\"", shellCondition(own, tests[0]))
	for i, c := range claims[1:] {
		s.line("elif ! { %s; }; then", shellCondition(c, tests[1+i]))
		s.line("\techo %s \"found: $found\"", shellWord("broken promise: "+promise(c, "")+";"))
	}
	s.line("else\n\techo %s\nfi", shellWord(s.golden))
	return ""
}

func shellCondition(c *verifier.Claim, test string) string {
	const or = " ||\n       "
	if c.Aspect == verifier.OfDistinct {
		return fmt.Sprintf("are_distinct %s %s", scratch(c.Paths[0]), scratch(c.Paths[1]))
	}
	if c.Absent {
		test = "! " + test
	}
	condition := each(c.Paths, func(name string) string { return test + " " + scratch(name) }, or)
	if c.Guard != "" {
		return "! exists " + scratch(c.Guard) + or + condition
	}
	return condition
}

// aspect ends the function with a failure unless the file $1 meets a claim, which may be the finding's own.
// It says why if shell cannot test that.
func (s *script) aspect(c *verifier.Claim, own bool) (whyNot string) {
	stat := func(format string) { s.line("\tfound=$(stat -c %s \"$1\")", format) }
	require := func(condition string) { s.line("\t%s || return", cmp.Or(condition, "false")) }
	anyOf := func(spell func(string) string) string {
		return each(c.Values, func(v string) string { return `[ "$found" = "` + spell(v) + `" ]` }, " || ")
	}
	inHex := func(v string) string { return hex.EncodeToString([]byte(v)) }
	switch c.Aspect {
	case verifier.OfType:
		s.line("\tfound=$(LC_ALL=C stat -c %%F \"$1\")")
		require(each(c.Values, func(t string) string { _, test := typeTest(t); return test }, " || "))
	case verifier.OfMode, verifier.OfOwner:
		stat(map[verifier.Aspect]string{verifier.OfMode: "%a", verifier.OfOwner: "%u:%g"}[c.Aspect])
		require(anyOf(func(v string) string { return v }))
	case verifier.OfTarget:
		s.line("\tfound=$(readlink -n \"$1\" | to_hex)")
		require(anyOf(inHex))
	case verifier.OfXattr:
		s.require(". ./common/attr", "_require_attrs")
		s.line("\tfound=\"no such attribute\"")
		s.line("\t$GETFATTR_PROG -h --only-values -n %s \"$1\" >$tmp.value 2>>$seqres.full &&", shellWord(c.Key))
		s.line("\t\tfound=$(to_hex <$tmp.value)")
		condition := anyOf(inHex)
		if c.MayLack {
			condition = strings.TrimSuffix(`[ "$found" = "no such attribute" ] || `+condition, " || ")
		}
		require(condition)
	case verifier.OfSize:
		stat("%s")
		require("(( " + cmp.Or(sizes(c, "found == %d", "found >= %d && found <= %d", " || "), "0") + " ))")
	case verifier.OfIdentity:
		stat("%i")
		require(`[ "$found" = "$inode" ]`)
	case verifier.OfMtime:
		s.line("\tfound=$(stat -c %%.9Y \"$1\" | tr -cd 0-9-)")
		require("(( found " + mtimeOperator(c) + " mtime ))")
	case verifier.OfData:
		fills := s.fillsFor(c, own)
		if fills == nil {
			return "the check needs data that xfs_io cannot write"
		}
		if !c.MayLack {
			s.line("\tfound=\"size $(stat -c %%s \"$1\")\"\n\t(( ${found#size } >= %d )) || return", c.Bytes.End)
		}
		octal := each(fills, func(b byte) string { return fmt.Sprintf(`\%03o`, b) }, "")
		s.line("\tholds_only \"$1\" %d %d '%s' || return", c.Bytes.Start, c.Bytes.End-c.Bytes.Start, octal)
	default:
		return "the check needs more than coreutils"
	}
	return ""
}

// fillsFor returns the bytes that the test writes in place of a claim's patterns.
// It returns nil if one is unknown, or if they would not tell a finding's own wrong data from the right.
func (s *script) fillsFor(c *verifier.Claim, own bool) (fills []byte) {
	for _, pattern := range c.Patterns {
		sources := s.sourcesOf(c, pattern)
		if len(sources) != 1 {
			return nil
		}
		fills = append(fills, sources[0])
	}
	wrong := s.sourcesOf(c, c.Instead)
	if own && (len(wrong) == 0 || slices.ContainsFunc(wrong, func(b byte) bool { return slices.Contains(fills, b) })) {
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
	for i, op := range s.ops() {
		if !op.Effect().WritesPattern() {
			continue
		}
		found := op.Effect().Data == workload.Appends && matches(op.Pattern(i, c.Bytes.Start/tree.BlockSize))
		for block := op.Offset / tree.BlockSize; !found && block <= (op.Offset+op.Length-1)/tree.BlockSize; block++ {
			found = matches(op.Pattern(i, block))
		}
		if found && !slices.Contains(fills, fillByte(i, op)) {
			fills = append(fills, fillByte(i, op))
		}
	}
	return fills
}
