package specs

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/BurntSushi/toml"

	"github.com/powercut/powercut/specs/syzlang"
	"github.com/powercut/powercut/workload"
)

const (
	formatVersion = 1
	maxLines      = 1000 // keeps firstStatement quick
)

// typeError takes apart the TOML library's message for a value of the wrong type, which has no type of its own.
var typeError = regexp.MustCompile(`(?s)^toml: (?:line \d+ )?\(last key "(.*?)"\): (?:incompatible types: )?(.*)$`)

// parseOwn returns what one file says, which need not be a whole spec.
func parseOwn(file, text string) (*document, error) {
	fail := func(line int, cause error) (*document, error) {
		return nil, &workload.Error{File: file, Line: line, Cause: cause}
	}
	if strings.Count(text, "\n") > maxLines {
		return fail(maxLines+1, fmt.Errorf("the file is longer than the limit of %d lines", maxLines))
	}
	if err := checkSyntax(text); err != nil {
		if parseErr, ok := errors.AsType[toml.ParseError](err); ok {
			return fail(parseErr.Position.Line, errors.New(parseErr.Message))
		}
		return fail(0, err)
	}
	doc, err := decode(text)
	if err != nil {
		line := firstStatement(text, func(prefix string) bool {
			_, err = decode(prefix)
			return err != nil
		})
		return fail(line, err)
	}
	return doc, nil
}

// extend lays a file over d, which is empty or a valid spec, and checks the result.
func (d *document) extend(file, text string, ioctls *syzlang.Description) error {
	own, err := parseOwn(file, text)
	if err != nil {
		return err
	}
	// Decoding over a document replaces just the keys that the text has, also within a table.
	inherited := d.tables
	d.tables = tables{}
	if _, err := toml.Decode(text, d); err != nil {
		return fileError(file, err)
	}
	d.tables = inherited.extendedBy(own.tables)
	f := d.validate(own, ioctls)
	if f == nil {
		return nil
	}
	return &workload.Error{File: file, Cause: f.cause, Line: firstStatement(text, func(prefix string) bool {
		partial, err := decode(prefix)
		return err == nil && f.reached(partial)
	})}
}

func checkSyntax(text string) error {
	_, err := toml.Decode(text, &struct{}{})
	return err
}

// decode checks keys and single values, so it also takes the start of a good file.
func decode(text string) (*document, error) {
	var doc document
	meta, err := toml.Decode(text, &doc)
	if parseErr, ok := errors.AsType[toml.ParseError](err); ok {
		return nil, fmt.Errorf("%s: %s", parseErr.LastKey, parseErr.Message)
	}
	if err != nil {
		return nil, errors.New(typeError.ReplaceAllString(err.Error(), "$1 has the wrong type: $2"))
	}
	if meta.IsDefined("version") && doc.Version != formatVersion {
		return nil, fmt.Errorf("the spec is in format version %d and this powercut reads only version %d",
			doc.Version, formatVersion)
	}
	if unknown := meta.Undecoded(); len(unknown) > 0 {
		return nil, fmt.Errorf("unknown key %q", unknown[0].String())
	}
	// The library matches keys in any case, and would pick between two spellings of one at random.
	keys := meta.Keys()
	if i := slices.IndexFunc(keys, func(k toml.Key) bool { return k.String() != strings.ToLower(k.String()) }); i >= 0 {
		return nil, fmt.Errorf("unknown key %q; keys are in lower case", keys[i].String())
	}
	if err := doc.checkPatterns(); err != nil {
		return nil, err
	}
	return &doc, nil
}

// firstStatement gives the line on which the statement starts that first makes
// holds true of the text so far, or 1. The TOML library keeps no line for an
// unknown key, and only the last one for a key that recurs in [[tables]].
func firstStatement(text string, holds func(prefix string) bool) int {
	start, number, end := 1, 0, 0
	for line := range strings.Lines(text) {
		number, end = number+1, end+len(line)
		if checkSyntax(text[:end]) != nil {
			continue
		}
		if holds(text[:end]) {
			return start
		}
		start = number + 1
	}
	return 1
}
