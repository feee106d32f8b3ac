package workload

import (
	"strings"
	"testing"
)

func TestFaultsGoWithNothingElseThatFindsItsOwnValidStates(t *testing.T) {
	for text, want := range map[string]string{
		"fail write 2;sync;fail flush;remount": "",
		"fill a;unlink a;fill b":               "",
		"fail write;fill a":                    "a.pcw:2: a workload cannot have both this and line 1, fail write",
		"fill a;sync;fail flush":               "line 1, fill a",
		"& sync;wait;fail write":               "both threads or holds (line 1) and fail write",
		"fill a;hold write":                    "and fill a (line 1)",
		"sync;crash;fail write":                "line 2, crash",
		"fail read":                            "not one of [write flush]",
	} {
		_, err := Parse("a.pcw", []byte(strings.ReplaceAll(text, ";", "\n")), nil)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %v, want %q", text, err, want)
		}
	}
}
