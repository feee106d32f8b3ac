package syzlang

import (
	"encoding/hex"
	"fmt"
	"strconv"
	"strings"
)

// tokenize cuts a line into tokens and drops its comment. A character that starts no longer token is one itself.
func tokenize(line string) (tokens []string) {
	for {
		line = strings.TrimLeft(line, " \t\r\f")
		if line == "" || line[0] == '#' {
			return tokens
		}
		n := tokenLength(line)
		tokens = append(tokens, line[:n])
		line = line[n:]
	}
}

func tokenLength(text string) int {
	switch text[0] {
	case '"', '`':
		return strings.IndexByte(text[1:], text[0]) + 2 // 1 if it is not closed
	case '<':
		if end := strings.IndexAny(text[1:], "<>") + 1; text[end] == '>' {
			return end + 1
		}
	case '\'':
		if len(text) >= 3 && text[2] == '\'' {
			return 3
		}
	}
	word := strings.TrimPrefix(text, "-")
	if rest := strings.TrimLeftFunc(word, inWord); len(rest) < len(word) {
		return len(text) - len(rest)
	}
	for next := range text[:min(len(text), 5)] {
		if next > 0 {
			return next
		}
	}
	return len(text)
}

func inWord(r rune) bool {
	return r == '_' || r == '$' || '0' <= r && r <= '9' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z'
}

func isName(token string) bool {
	return token != "" && token[0] != '$' && !isNumber(token) && strings.TrimLeftFunc(token, inWord) == ""
}

func isHeader(token string) bool { return len(token) > 2 && token[0] == '<' }

// isString holds for "text" and for `hex`.
func isString(token string) bool { return len(token) >= 2 && (token[0] == '"' || token[0] == '`') }

func isChar(token string) bool { return len(token) == 3 && token[0] == '\'' }

func isNumber(token string) bool {
	digits := strings.TrimPrefix(token, "-")
	return isChar(token) || digits != "" && digits[0] >= '0' && digits[0] <= '9'
}

func parseNumber(token string) (uint64, error) {
	if isChar(token) {
		return uint64(token[1]), nil
	}
	digits, negative := strings.CutPrefix(token, "-")
	value, err := strconv.ParseUint(digits, 0, 64)
	if err != nil {
		return 0, fmt.Errorf("%.40s is not a 64-bit number", token)
	}
	if negative {
		value = -value
	}
	return value, nil
}

// parseString gives the bytes of a token for which isString holds. There are no escapes.
func parseString(token string) (string, error) {
	text := token[1 : len(token)-1]
	if token[0] == '"' {
		return text, nil
	}
	data, err := hex.DecodeString(text)
	if err != nil {
		return "", fmt.Errorf("%.40s is not binary data, which has two hexadecimal digits for each byte", token)
	}
	return string(data), nil
}
