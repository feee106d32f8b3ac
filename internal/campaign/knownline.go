package campaign

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/powercut/powercut/internal/campaign/work"
)

// A knownLine is one way to read a line of a file of known bugs. A title can itself hold
// a "#", quotes or an arrow, so a line has several readings, and any of them may match.
type knownLine struct {
	title string
	needs []string
	// whole says that title must equal the cause's title, and not just be part of it. It is set for doubtful readings.
	whole bool
	// commented says that the rest of the line was cut off as a comment. The reading
	// does not match a cause whose title itself goes on with " #" at that point.
	commented bool
}

const levels = `(?:bug|convention|advisory)`

var (
	// label matches what status, run, report.txt, JSON and lists in mails put before a title.
	label = regexp.MustCompile(`(?i)^(?:[>*•+-] |\d+[.)] )*(?:` +
		`(?:#\d+ )?` + levels + ` \([a-z-]+\): |also: |not again |to triage |withdrawn |"title": ?|` +
		`(?:subject: )?\[` + levels + `\] [^ :]+: )?`)
	// numbered matches what the dashboard puts there.
	numbered = regexp.MustCompile(`(?i)^(?:` + levels + ` ?)?#\d+ `)
	arrow    = regexp.MustCompile(`<-+|←`)
)

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// readings returns each way to read a line, and none for a comment. The line has been through oneLine.
func readings(line string) (all []knownLine) {
	if line == "" {
		return nil
	}
	texts := []string{line}
	if text, quoted := unquote(line); quoted {
		texts = append(texts, text)
	}
	for _, text := range texts {
		bare := label.ReplaceAllString(text, "")
		if prefix := numbered.FindString(bare); prefix != "" {
			all = append(all, withoutComment(knownLine{whole: true}, bare[len(prefix):])...)
		}
		if !strings.HasPrefix(text, "#") {
			all = append(all, withoutComment(knownLine{}, text)...)
		}
		// After a label that ends in a colon, even a "#" starts the title.
		if prefix := strings.TrimSuffix(text, bare); prefix != "" {
			if strings.HasSuffix(prefix, ": ") || !strings.HasPrefix(bare, "#") {
				all = append(all, withoutComment(knownLine{}, bare)...)
			}
		}
	}
	return all
}

// maxComments bounds the places at which a line is tried for the start of a comment.
const maxComments = 8

// withoutComment reads text as it is, and cut at each "#". One that lacks a space beside it is common in titles.
func withoutComment(l knownLine, text string) []knownLine {
	all := withNeeds(l, text)
	for i, cuts := 0, 0; i < len(text) && cuts < maxComments; i++ {
		if text[i] != '#' {
			continue
		}
		cuts++
		before, after := text[:i], text[i+1:]
		spaced := strings.HasSuffix(before, " ") && (after == "" || after[0] == ' ')
		_, quoted := unquote(strings.TrimSpace(before))
		sure := spaced || quoted || arrow.MatchString(before)
		all = append(all, withNeeds(knownLine{whole: l.whole || !sure, commented: true}, before)...)
	}
	return all
}

// withNeeds reads text as a title alone, and as one with ingredients after its last arrow.
func withNeeds(l knownLine, text string) []knownLine {
	all := withTitle(l, text)
	if arrows := arrow.FindAllStringIndex(text, -1); arrows != nil {
		last := arrows[len(arrows)-1]
		l.needs = strings.FieldsFunc(text[last[1]:], func(r rune) bool { return strings.ContainsRune(" ,;\"'`“”", r) })
		all = append(all, withTitle(l, text[:last[0]])...)
	}
	return all
}

// withTitle reads a title as it is, and without its quotes.
func withTitle(l knownLine, title string) (all []knownLine) {
	title = strings.TrimSpace(title)
	bare, _ := unquote(title)
	for _, title := range slices.Compact([]string{title, bare}) {
		if title != "" {
			l.title = title
			all = append(all, l)
		}
	}
	return all
}

// unquote takes off a pair of quotes, and the comma that JSON puts after them.
func unquote(text string) (bare string, quoted bool) {
	literal := strings.TrimSuffix(text, ",")
	if bare, err := strconv.Unquote(literal); err == nil && literal[0] == '"' {
		return oneLine(bare), true
	}
	for _, pair := range [][2]string{{`"`, `"`}, {"'", "'"}, {"`", "`"}, {"“", "”"}, {"‘", "’"}} {
		rest, opens := strings.CutPrefix(literal, pair[0])
		if bare, closes := strings.CutSuffix(rest, pair[1]); opens && closes {
			return oneLine(bare), true
		}
	}
	return text, false
}

// matches takes the cause's title as status prints it, with single spaces.
func (l knownLine) matches(title string, c work.Cause) bool {
	switch {
	case l.whole && title != l.title, l.commented && strings.Contains(title, l.title+" #"):
		return false
	case !strings.Contains(title, l.title):
		return false
	}
	return work.Among(l.needs, slices.Concat(c.Ingredients, c.Basics))
}
