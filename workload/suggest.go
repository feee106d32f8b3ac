package workload

import (
	"fmt"
	"slices"
)

// unknownVerb names the known operation that is nearest to verb, if one is near enough to be meant.
func unknownVerb(verb Verb, shortNames []string) error {
	known := append([]string{string(Ioctl), "repeat"}, shortNames...)
	for _, v := range Verbs() {
		known = append(known, string(v))
	}
	slices.Sort(known)
	nearest, least := "", len(verb)/2+1
	for _, name := range known {
		if len(verb) > 2*len(name) {
			continue
		}
		if d := distance(string(verb), name); d < least {
			nearest, least = name, d
		}
	}
	if nearest == "" {
		return fmt.Errorf("unknown operation %s", Word(verb).brief())
	}
	return fmt.Errorf("unknown operation %s; did you mean %q?", Word(verb).brief(), nearest)
}

// distance counts the insertions, deletions, changes and swaps of neighbours that turn a into b.
func distance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-2][j-2], d[i-1][j], d[i][j-1])
			default:
				d[i][j] = 1 + min(d[i-1][j-1], d[i-1][j], d[i][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}
