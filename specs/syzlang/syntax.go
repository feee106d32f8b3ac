package syzlang

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	maxDepth    = 32
	ioctlPrefix = "ioctl$"
)

// expr is a type or a value as it is written: head, then any :part, then any [args].
type expr struct {
	position
	head  string
	parts []expr // the end of a range, the width of a bit field, or the rest of a path
	args  []expr
}

func (e expr) plain() bool { return e.args == nil && e.parts == nil }

// member is a named type in a struct, a union or a call.
type member struct {
	position
	name  string
	typ   expr
	attrs []expr
}

type declKind int

const (
	includeDecl declKind = iota
	metaDecl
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
	position
	kind    declKind
	name    string
	params  []string // of a template
	exprs   []expr   // the value, the underlying type, the flags or the attributes
	members []member
	returns string // the resource that a call returns
}

// scan reads the declarations of a file. Its error is a *workload.Error.
func scan(file *source, text string) ([]*decl, error) {
	s := scanner{position: position{source: file}, lines: strings.Split(text, "\n")}
	var decls []*decl
	for s.nextLine() {
		decls = append(decls, s.decl())
	}
	return decls, s.locate(s.err)
}

// scanner reads a file line by line. Its first error sticks and empties the input, which ends every loop.
type scanner struct {
	position
	lines  []string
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
		s.fail(fmt.Errorf("syntax error at %.40q", s.tokens[0]))
	}
	for s.err == nil && len(s.tokens) == 0 && s.line < len(s.lines) {
		s.tokens = tokenize(s.lines[s.line])
		s.line++
	}
	return len(s.tokens) > 0
}

// peek gives the token i places ahead, or "".
func (s *scanner) peek(i int) string {
	if i >= len(s.tokens) {
		return ""
	}
	return s.tokens[i]
}

func (s *scanner) accept(token string) bool {
	if s.peek(0) != token {
		return false
	}
	s.tokens = s.tokens[1:]
	return true
}

// take returns the next token if ok accepts it. what names the kind for the error.
func (s *scanner) take(what string, ok func(string) bool) string {
	token := s.peek(0)
	switch {
	case token == "":
		s.fail(fmt.Errorf("expected %s before the end of the line", what))
	case !ok(token):
		s.fail(fmt.Errorf("syntax error: expected %s, found %.40q", what, token))
	default:
		s.tokens = s.tokens[1:]
		return token
	}
	return ""
}

func (s *scanner) expect(token string) {
	if !s.accept(token) {
		s.take(strconv.Quote(token), func(string) bool { return false })
	}
}

func (s *scanner) name() string { return s.take("a name", isName) }

func (s *scanner) atom() expr {
	token := s.take("a name, number or string", func(t string) bool { return isName(t) || isNumber(t) || isString(t) })
	var err error
	if isString(token) {
		_, err = parseString(token)
	} else if isNumber(token) {
		_, err = parseNumber(token)
	}
	if err != nil {
		s.fail(err)
	}
	return expr{position: s.position, head: token}
}

func (s *scanner) expr(depth int) expr {
	if depth > maxDepth {
		s.fail(errors.New("the type is nested too deeply"))
	}
	e := s.atom()
	for s.accept(":") {
		e.parts = append(e.parts, s.atom())
	}
	if s.accept("[") {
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

// attributes reads a list in parentheses, if there is one. Of if[CONDITION] it keeps only the "if".
func (s *scanner) attributes() (list []expr) {
	if !s.accept("(") {
		return nil
	}
	for more := true; more; more = s.accept(",") {
		if s.peek(0) == "if" {
			list = append(list, s.atom())
			s.condition()
		} else {
			list = append(list, s.expr(0))
		}
	}
	s.expect(")")
	return list
}

func (s *scanner) condition() {
	s.expect("[")
	for open := 1; open > 0 && s.err == nil; {
		switch s.take(`"]"`, func(string) bool { return true }) {
		case "[":
			open++
		case "]":
			open--
		}
	}
}

func (s *scanner) member() member {
	return member{position: s.position, name: s.name(), typ: s.expr(0), attrs: s.attributes()}
}

func (s *scanner) decl() *decl {
	d := &decl{position: s.position}
	switch {
	case s.accept("include") || isHeader(s.peek(1)) && s.accept("incdir"):
		d.kind, d.name = includeDecl, strings.Trim(s.take("<header>", isHeader), "<>")
	case s.origin == imported && isName(s.peek(1)) && s.accept("meta"):
		d.kind, d.exprs = metaDecl, []expr{s.expr(0)}
	case s.accept("define"):
		s.define(d)
	case s.accept("resource"):
		d.kind, d.name = resourceDecl, s.name()
		s.expect("[")
		d.exprs = []expr{s.expr(0)}
		s.expect("]")
		if s.accept(":") {
			s.list(0) // the special values, such as -1 for no descriptor
		}
	case s.accept("type"):
		s.typeDefinition(d)
	case s.peek(1) == "(":
		s.call(d)
	default:
		d.name = s.name()
		if s.accept("=") {
			d.kind, d.exprs = flagsDecl, s.list(0)
		} else if !s.body(d) {
			s.fail(fmt.Errorf("syntax error: %.40q starts no declaration", d.name))
		}
	}
	return d
}

// define leaves d.exprs empty for an expression in C, whose value only a .const file can give.
func (s *scanner) define(d *decl) {
	d.kind, d.name = defineDecl, s.name()
	if _, err := parseNumber(s.peek(0)); s.origin == imported && (len(s.tokens) > 1 || err != nil) {
		s.take("a value", func(string) bool { return true })
		s.tokens = nil
		return
	}
	d.exprs = []expr{{position: s.position, head: s.take("a number", isNumber)}}
}

func (s *scanner) typeDefinition(d *decl) {
	d.name = s.name()
	if isName(s.peek(1)) && s.accept("[") {
		for more := true; more; more = s.accept(",") {
			param := s.name()
			if slices.Contains(d.params, param) {
				s.fail(fmt.Errorf("%s has two parameters called %s", d.name, param))
			}
			d.params = append(d.params, param)
		}
		s.expect("]")
	}
	if !s.body(d) {
		d.kind, d.exprs = aliasDecl, []expr{s.expr(0)}
	}
}

func (s *scanner) call(d *decl) {
	d.kind = callDecl
	if s.origin == imported {
		d.name = s.name()
	} else {
		d.name = s.take("a call of the form ioctl$NAME", func(t string) bool { return ioctlName(t) != "" })
	}
	s.expect("(")
	for more := s.peek(0) != ")"; more; more = s.accept(",") {
		d.members = append(d.members, s.member())
	}
	s.expect(")")
	if s.origin == imported {
		if isName(s.peek(0)) {
			d.returns = s.expr(0).head
		}
		d.exprs = s.attributes()
	}
}

// ioctlName gives what follows "ioctl$", or "" for another call.
func ioctlName(call string) string {
	if name, ok := strings.CutPrefix(call, ioctlPrefix); ok {
		return name
	}
	return ""
}

// body reads the fields and attributes of a struct or union, and reports whether one starts here.
func (s *scanner) body(d *decl) bool {
	var closer string
	switch {
	case s.accept("{"):
		d.kind, closer = structDecl, "}"
	case s.accept("["):
		d.kind, closer = unionDecl, "]"
	default:
		return false
	}
	for s.nextLine() {
		if !s.accept(closer) {
			d.members = append(d.members, s.member())
			continue
		}
		if s.accept("[") {
			d.exprs = s.list(0)
			s.expect("]")
		}
		return true
	}
	if s.err == nil {
		s.line = d.line
		s.fail(fmt.Errorf("%s has no closing %s", d.name, closer))
	}
	return true
}
