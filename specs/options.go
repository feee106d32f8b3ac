package specs

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/shell"
)

// mountOptions gives the items of comma-separated lists, in order.
func mountOptions(lists ...string) []string {
	var items []string
	for item := range strings.SplitSeq(strings.Join(lists, ","), ",") {
		item = strings.TrimSpace(item)
		if item != "" {
			items = append(items, item)
		}
	}
	return items
}

// setting is what an item sets: x, x=1, ^x and nox all set x.
func setting(item string) string {
	key, _, _ := strings.Cut(strings.ToLower(item), "=")
	return strings.TrimPrefix(strings.TrimPrefix(key, "^"), "no")
}

// lastWins drops each item that a later one overrides.
func lastWins(items []string) []string {
	var kept []string
	for _, item := range items {
		kept = slices.DeleteFunc(kept, func(earlier string) bool { return setting(earlier) == setting(item) })
		kept = append(kept, item)
	}
	return kept
}

// anyInForce reports whether one of wanted is among items and not overridden.
func anyInForce(wanted, items []string) bool {
	return slices.ContainsFunc(lastWins(items), func(item string) bool {
		return slices.ContainsFunc(wanted, func(w string) bool { return strings.EqualFold(w, item) })
	})
}

// withOptions puts the user's words before the device, or around it if they name it.
// It also returns the items of all lists, and the words after the device.
// The values of each option in Lists become one list,
// because mkfs programs either refuse a repeated item or keep only the last list.
func (m *mkfsTable) withOptions(options ...string) (args, features []string, err error) {
	var user, trailing []string
	for _, text := range options {
		words, err := shell.Fields(text, func(string) string { return "" })
		if err != nil {
			return nil, nil, err
		}
		if i := slices.Index(words, Device); i >= 0 {
			words, trailing = words[:i], words[i+1:]
		}
		user = append(user, words...)
	}
	device := slices.Index(m.Args, Device)
	words := slices.Concat(m.Args[1:device], user)
	args = []string{m.Args[0]}
	lists := map[string][]string{}
	for len(words) > 0 {
		word := words[0]
		words = words[1:]
		i := slices.IndexFunc(m.Lists, func(flag string) bool { return strings.HasPrefix(word, flag) })
		if i < 0 {
			args = append(args, word)
			continue
		}
		flag := m.Lists[i]
		value := strings.TrimPrefix(word[len(flag):], "=")
		if word == flag && len(words) > 0 {
			value, words = words[0], words[1:]
		}
		items := strings.FieldsFunc(value, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
		if len(items) == 0 {
			return nil, nil, fmt.Errorf("%s needs a value", flag)
		}
		lists[flag] = append(lists[flag], items...)
	}
	for _, flag := range m.Lists {
		if items := lastWins(lists[flag]); len(items) > 0 {
			args = append(args, flag, strings.Join(items, ","))
			features = append(features, items...)
		}
	}
	return slices.Concat(args, m.Args[device:], trailing), append(features, trailing...), nil
}
