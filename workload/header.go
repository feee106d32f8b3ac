package workload

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Header is what a workload's "# fs:", "# mkfs:", "# mount:" and "# disks:" comments ask for.
type Header struct {
	// FS has the names of the file systems that the workload is meant for, in lower case. Empty means any.
	FS []string
	// Mkfs and Mount are spelled as the flags --mkfs-opts and --mount-opts take them.
	Mkfs, Mount string
	// Disks is spelled as the flag --disks takes it.
	Disks string
}

var (
	headerLine = regexp.MustCompile(`(?i)^[\s\pZ]*#[#\s\pZ]*(fs|mkfs|mount|disks)[\s\pZ]*:(.*)`)
	// A remark is a comment, or words in brackets, after a value. Quoted text is matched so as to step over it.
	quotedOrRemark = regexp.MustCompile(`"[^"]*"|'[^']*'|(^|\s)[#(].*`)
	mountFlag      = regexp.MustCompile(`(^|\s)-o\s*`)
)

// ReadHeader reads only the header of the file at path. The header comes before the operations can
// be read, since it says whose ioctls they may use. Every error is an *Error.
func ReadHeader(path string) (Header, error) {
	text, err := readFile(path)
	if err != nil {
		return Header{}, err
	}
	return ParseHeader(path, text)
}

// ParseHeader finds the header's lines, wherever they stand. Lines of one kind add up. Every error is an *Error.
func ParseHeader(name string, text []byte) (Header, error) {
	decoded, err := decode(name, text)
	if err != nil {
		return Header{}, err
	}
	var h Header
	var mkfs, mount, disks []string
	for line := range strings.Lines(decoded) {
		match := headerLine.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		value := headerValue(match[2])
		if value == "" {
			continue
		}
		switch strings.ToLower(match[1]) {
		case "fs":
			h.addFileSystems(value)
		case "mkfs":
			mkfs = append(mkfs, value)
		case "mount":
			mount = append(mount, strings.Trim(mountFlag.ReplaceAllString(value, ","), ","))
		case "disks":
			disks = append(disks, value)
		}
	}
	h.Mkfs, h.Mount, h.Disks = strings.Join(mkfs, " "), strings.Join(mount, ","), strings.Join(disks, ",")
	return h, nil
}

// headerValue takes away what is no part of a value: a remark, and the quotes that a shell would need around all of it.
// The words that people write for "nothing in particular" give an empty value.
func headerValue(text string) string {
	text = strings.Join(strings.Fields(text), " ")
	text = quotedOrRemark.ReplaceAllStringFunc(text, func(match string) string {
		if match[0] == '"' || match[0] == '\'' {
			return match
		}
		return ""
	})
	for _, quote := range []string{`"`, `'`} {
		if strings.Count(text, quote) == 2 && strings.HasPrefix(text, quote) && strings.HasSuffix(text, quote) {
			text = strings.Trim(text, quote)
		}
	}
	if slices.Contains([]string{"any", "all", "none", "default", "defaults"}, strings.ToLower(text)) {
		return ""
	}
	return text
}

func (h *Header) addFileSystems(list string) {
	separates := func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune(",;/", r) }
	for name := range strings.FieldsFuncSeq(strings.ToLower(list), separates) {
		if name != "and" && name != "or" && !slices.Contains(h.FS, name) {
			h.FS = append(h.FS, name)
		}
	}
}
