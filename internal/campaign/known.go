package campaign

import (
	"errors"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/powercut/powercut/internal/base/textfile"
	"github.com/powercut/powercut/internal/campaign/work"
	"github.com/powercut/powercut/internal/report"
	"github.com/powercut/powercut/workload"
)

const maxKnownSize = 1 << 20

var knownVersion = regexp.MustCompile(`(?i)^#\s*known-bugs\s+(\d+)$`)

// Known is the bugs that a user does not want to hear of again. docs/campaigns.md describes its text.
type Known []knownLine

// ReadKnown reads a file of known bugs. Every error is a *workload.Error.
func ReadKnown(path string) (Known, error) {
	info, err := os.Stat(path)
	var text []byte
	switch {
	case err != nil:
	case !info.Mode().IsRegular():
		err = errors.New("not a regular file")
	case info.Size() > maxKnownSize:
		err = errors.New("the file is larger than the limit of 1 MiB")
	default:
		text, err = os.ReadFile(path)
	}
	if pathErr, ok := errors.AsType[*os.PathError](err); ok {
		err = pathErr.Err
	}
	if err != nil {
		return nil, &workload.Error{File: path, Cause: err}
	}
	return parseKnown(path, text)
}

func parseKnown(file string, content []byte) (known Known, err error) {
	text, err := textfile.Decode(content)
	if err != nil {
		return nil, &workload.Error{File: file, Cause: err}
	}
	for i, line := range strings.Split(text, "\n") {
		line = oneLine(line)
		version := knownVersion.FindStringSubmatch(line)
		switch {
		case version != nil && version[1] != "1":
			err = fmt.Errorf("the file is in format version %.20s and this powercut reads only version 1", version[1])
		case strings.Contains(line, "\x00"):
			err = errors.New("the line holds a NUL byte; the file must be UTF-8, or UTF-16 with a byte-order mark")
		case strings.HasPrefix(line, "<-"):
			err = errors.New(`a title must come before the "<-"`)
		}
		if err != nil {
			return nil, &workload.Error{File: file, Line: i + 1, Cause: err}
		}
		known = append(known, readings(line)...)
	}
	return known, nil
}

// covers says whether, for each title of a group, some line matches a cause with that title.
func (k Known) covers(g Group) bool {
	causes := append([]work.Cause{g.Cause}, g.Causes...)
	covered := map[string]bool{}
	for i, c := range causes {
		// A cause that is kept only for its pattern must not make the whole group a known one.
		explains := func(earlier work.Cause) bool { return earlier.Explains(c) }
		if c.Pattern != nil && i > 0 && slices.ContainsFunc(causes[1:i], explains) {
			continue
		}
		covered[c.Title] = covered[c.Title] || k.matches(c)
	}
	return !slices.ContainsFunc(causes, func(c work.Cause) bool { return !covered[c.Title] })
}

// matches says whether some line matches a cause.
func (k Known) matches(c work.Cause) bool {
	title := oneLine(report.Printable(c.Title))
	return slices.ContainsFunc(k, func(line knownLine) bool { return line.matches(title, c) })
}
