package repro

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/verifier"
)

func typeTest(t string) (c, shell string) {
	switch tree.Type(t) {
	case tree.File:
		return "S_ISREG(st.st_mode)", `[[ $found == regular* ]]`
	case tree.Directory:
		return "S_ISDIR(st.st_mode)", `[ "$found" = directory ]`
	case tree.Symlink:
		return "S_ISLNK(st.st_mode)", `[ "$found" = "symbolic link" ]`
	}
	return "S_ISFIFO(st.st_mode)", `[ "$found" = fifo ]`
}

// patternWords spells the patterns of a claim from the first byte that it is about.
func patternWords(c *verifier.Claim) string {
	return each(c.Patterns, func(p verifier.Pattern) string {
		return fmt.Sprintf("%x", slices.Concat(p[:], p[:])[c.Bytes.Start%8:][:min(c.Bytes.End-c.Bytes.Start, 8)])
	}, " or ") + " repeated"
}

// check writes check(), which says whether the claim holds, and prints what it expected and found.
func (p *program) check() error {
	c := p.Finding.Claim
	if c == nil {
		return nil
	}
	test := "exists"
	if c.Aspect != verifier.OfName {
		test = "as_promised"
		p.line("static bool as_promised(const char *path)\n{\n\tstruct stat st;\n\n\tif (!look_up(path, &st))\n\t\treturn false;")
		if err := p.aspect(c); err != nil {
			return err
		}
		p.line("}\n")
	}
	if c.Absent {
		test = "!" + test
	}
	p.line("static bool check(void)\n{\n\tputs(%s);", cString("expected: "+promise(c, patternWords(c))))
	if c.Guard != "" {
		p.line("\tif (!look_up(%s, &(struct stat){0}))\n\t\treturn true;", cString(c.Guard))
	}
	p.line("\treturn %s;\n}\n", each(c.Paths, func(name string) string { return test + "(" + cString(name) + ")" }, " ||\n\t       "))
	return nil
}

func (p *program) aspect(c *verifier.Claim) error {
	found := func(format, args string) { p.line("\tfound(path, %q, %s);", format, args) }
	anyOf := func(test func(value string) string) {
		p.line("\treturn %s;", cmp.Or(each(c.Values, test, " || "), "false"))
	}
	isText := func(value string) string { return fmt.Sprintf("text_is(%s, %d)", cString(value), len(value)) }
	switch c.Aspect {
	case verifier.OfType:
		found("has the type %#o", "st.st_mode & S_IFMT")
		anyOf(func(t string) string { test, _ := typeTest(t); return test })
	case verifier.OfMode:
		found("has the mode %o", "st.st_mode & 07777")
		anyOf(func(mode string) string { return "(st.st_mode & 07777) == 0" + mode })
	case verifier.OfOwner:
		p.line("\ttext_length = sprintf(text, \"%%u:%%u\", st.st_uid, st.st_gid);")
		found("has the owner %s", "text")
		anyOf(isText)
	case verifier.OfTarget:
		p.line("\ttext_length = readlink(path, text, sizeof(text) - 1);\n\tfound_text(path, \"the target\");")
		anyOf(isText)
	case verifier.OfXattr:
		p.line("\ttext_length = lgetxattr(path, %s, text, sizeof(text) - 1);", cString(c.Key))
		if c.MayLack {
			p.line("\tif (text_length < 0 && errno == ENODATA) {\n\t\tfound(path, \"has no such attribute\");\n\t\treturn true;\n\t}")
		}
		p.line("\tfound_text(path, \"the value\");")
		anyOf(isText)
	case verifier.OfState:
		i := slices.IndexFunc(p.Profile.States, func(s specs.State) bool { return s.Name == c.Key })
		if i < 0 {
			return fmt.Errorf("the spec %s has no state %q", p.Profile.Name, c.Key)
		}
		s := p.Profile.States[i]
		p.line("\tuint64_t state = read_state(path, %#x, %d) & %#x;\n", s.Request, s.Offset, s.Mask)
		found("has %#llx", "(unsigned long long)state")
		anyOf(func(value string) string { return "state == " + value })
	case verifier.OfSize:
		found("has the size %lld", "(long long)st.st_size")
		p.line("\treturn %s;", cmp.Or(sizes(c, "st.st_size == %d", "(st.st_size >= %d && st.st_size <= %d)", " || "), "false"))
	case verifier.OfData:
		if !c.MayLack {
			p.line("\tif (st.st_size < %d) {\n\t\tfound(path, \"has the size %%lld\", (long long)st.st_size);\n\t\treturn false;\n\t}", c.Bytes.End)
		}
		patterns := each(c.Patterns, func(pattern verifier.Pattern) string {
			return `"` + each(pattern[:], func(b byte) string { return fmt.Sprintf(`\x%02x`, b) }, "") + `"`
		}, "\n\t\t\t")
		p.line("\treturn has_data(path, %d, %d, %d,\n\t\t\t%s);", c.Bytes.Start, c.Bytes.End-c.Bytes.Start, len(c.Patterns), cmp.Or(patterns, `""`))
	case verifier.OfReserved:
		p.line("\treturn st.st_size > %d || is_allocated(path, %[1]d);", c.Bytes.Start)
	case verifier.OfIdentity:
		found("is inode %llu, and the right one is %llu", "(unsigned long long)st.st_ino, inode")
		p.line("\treturn st.st_ino == inode;")
	case verifier.OfLinkCount:
		p.line("\treturn links_match(path, &st);")
	case verifier.OfReadable:
		p.line("\treturn is_readable(path);")
	}
	return nil
}
