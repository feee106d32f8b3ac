package syzlang

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

const maxDepth = 32

var (
	tokenPattern = regexp.MustCompile(`^\s*(#.*|"[^"]*"|<[^<>]*>|-?[\w$]+|\S)`)
	namePattern  = regexp.MustCompile(`^[A-Za-z_]\w*$`)
)

// expr is a type or a value as it is written: head, head[args] or head:upper.
type expr struct {
	head  string
	args  []expr
	upper string
}

// member is a named type in a struct, a union or a call.
type member struct {
	line int
	name string
	typ  expr
}

type declKind int

const (
	includeDecl declKind = iota
	defineDecl
	resourceDecl
	aliasDecl
	flagsDecl
	structDecl
	unionDecl
	callDecl
)

// decl is a declaration whose names are not yet resolved.
type decl struct {
	line    int
	kind    declKind
	name    string
	exprs   []expr // the value, the underlying type, the flags or the attributes
	members []member
}

// scanner reads a file line by line. Its first error sticks and empties the input, which ends every loop.
type scanner struct {
	lines  []string
	line   int
	tokens []string
	err    error
}

func (s *scanner) fail(err error) {
	if s.err == nil {
		s.err = err
	}
	s.tokens = nil
}

// nextLine moves to the next line that has tokens.
func (s *scanner) nextLine() bool {
	if len(s.tokens) > 0 {
		s.fail(fmt.Errorf("unsupported construct at %q", s.tokens[0]))
	}
	for s.err == nil && len(s.tokens) == 0 && s.line < len(s.lines) {
		rest := s.lines[s.line]
		s.line++
		for {
			m := tokenPattern.FindStringSubmatch(rest)
			if m == nil || m[1][0] == '#' {
				break
			}
			s.tokens = append(s.tokens, m[1])
			rest = rest[len(m[0]):]
		}
	}
	return len(s.tokens) > 0
}

func (s *scanner) accept(token string) bool {
	if len(s.tokens) == 0 || s.tokens[0] != token {
		return false
	}
	s.tokens = s.tokens[1:]
	return true
}

// take returns the next token if ok accepts it. what names the kind for the error.
func (s *scanner) take(what string, ok func(string) bool) string {
	if len(s.tokens) == 0 {
		s.fail(fmt.Errorf("expected %s before the end of the line", what))
		return ""
	}
	token := s.tokens[0]
	if !ok(token) {
		s.fail(fmt.Errorf("unsupported construct: expected %s, found %q", what, token))
		return ""
	}
	s.tokens = s.tokens[1:]
	return token
}

func (s *scanner) expect(token string) {
	s.take(strconv.Quote(token), func(t string) bool { return t == token })
}

func (s *scanner) name() string { return s.take("a name", namePattern.MatchString) }

func (s *scanner) atom() string {
	return s.take("a name, number or string", func(t string) bool {
		return namePattern.MatchString(t) || isNumber(t) || isString(t)
	})
}

func isString(token string) bool { return len(token) >= 2 && token[0] == '"' }

func isNumber(token string) bool {
	digits := strings.TrimPrefix(token, "-")
	return digits != "" && digits[0] >= '0' && digits[0] <= '9'
}

func (s *scanner) expr(depth int) expr {
	if depth > maxDepth {
		s.fail(errors.New("the type is nested too deeply"))
	}
	e := expr{head: s.atom()}
	switch {
	case s.accept(":"):
		e.upper = s.atom()
	case s.accept("["):
		e.args = s.list(depth + 1)
		s.expect("]")
	}
	return e
}

func (s *scanner) list(depth int) []expr {
	list := []expr{s.expr(depth)}
	for s.accept(",") {
		list = append(list, s.expr(depth))
	}
	return list
}

func (s *scanner) member() member { return member{line: s.line, name: s.name(), typ: s.expr(0)} }

func (s *scanner) decl() decl {
	d := decl{line: s.line}
	switch {
	case s.accept("include"):
		header := s.take("<header>", func(t string) bool { return len(t) > 2 && t[0] == '<' })
		d.kind, d.name = includeDecl, strings.Trim(header, "<>")
	case s.accept("define"):
		d.kind, d.name = defineDecl, s.name()
		d.exprs = []expr{{head: s.take("a number", isNumber)}}
	case s.accept("resource"):
		d.kind, d.name = resourceDecl, s.name()
		s.expect("[")
		d.exprs = []expr{{head: s.name()}}
		s.expect("]")
	case s.accept("type"):
		d.kind, d.name = aliasDecl, s.name()
		d.exprs = []expr{s.expr(0)}
	case len(s.tokens) > 1 && s.tokens[1] == "(":
		s.call(&d)
	default:
		s.definition(&d)
	}
	return d
}

func (s *scanner) call(d *decl) {
	const prefix = "ioctl$"
	name := s.take("a call of the form ioctl$NAME", func(t string) bool {
		return strings.HasPrefix(t, prefix) && len(t) > len(prefix)
	})
	d.kind, d.name = callDecl, strings.TrimPrefix(name, prefix)
	s.expect("(")
	d.members = []member{s.member()}
	for s.accept(",") {
		d.members = append(d.members, s.member())
	}
	s.expect(")")
}

func (s *scanner) definition(d *decl) {
	d.name = s.name()
	switch {
	case s.accept("="):
		d.kind, d.exprs = flagsDecl, s.list(0)
	case s.accept("{"):
		d.kind = structDecl
		s.body(d, "}")
	case s.accept("["):
		d.kind = unionDecl
		s.body(d, "]")
	default:
		s.fail(fmt.Errorf("unsupported construct %q", d.name))
	}
}

func (s *scanner) body(d *decl, closer string) {
	for s.nextLine() {
		if !s.accept(closer) {
			d.members = append(d.members, s.member())
			continue
		}
		if s.accept("[") {
			d.exprs = s.list(0)
			s.expect("]")
		}
		return
	}
	if s.err == nil {
		s.line = d.line
		s.fail(fmt.Errorf("%s has no closing %s", d.name, closer))
	}
}
