// Package shell writes words for a POSIX shell.
package shell

import (
	"regexp"
	"strings"
)

var plainWord = regexp.MustCompile(`^[\w@%+=:,./^-]+$`)

// Quote returns text as one argument of a command, with quotes only where they are needed.
// It takes any bytes but NUL, which no argument can hold. That is why it does not call
// mvdan.cc/sh's syntax.Quote, which for POSIX refuses line ends, tabs and names that are not UTF-8.
func Quote(text string) string {
	if plainWord.MatchString(text) {
		return text
	}
	return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'"
}

// Join quotes each word and puts spaces between them.
func Join(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = Quote(word)
	}
	return strings.Join(quoted, " ")
}
