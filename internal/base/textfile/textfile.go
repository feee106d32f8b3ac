// Package textfile reads text as the editors of any system save it.
package textfile

import (
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// Decode returns the content of a file with no byte-order mark and with lines that end in LF.
// After a mark, the content is converted from UTF-16 or UTF-8. With none, its other bytes stay as they are.
func Decode(content []byte) (string, error) {
	content, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	return lineEnds.Replace(string(content)), err
}
