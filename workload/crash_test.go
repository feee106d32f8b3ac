package workload

import (
	"strings"
	"testing"
)

func TestCrashLinesAndOptions(t *testing.T) {
	for text, want := range map[string]string{
		"open @f a;freeze;crash;remount sync,commit=5;open @f a;reconfigure async;crash;crash": "",

		"crash":                     "needs an operation before it",
		"sync;repeat 4 crash":       "limit of 3 crash lines",
		"open @f a;crash;close @f":  "is not open",
		"freeze;crash;thaw":         "without a freeze",
		"freeze;reconfigure sync":   "frozen",
		"reconfigure":               "OPTIONS is missing",
		"remount a b":               "one argument too many",
		"remount a,,b":              "not a list of mount options",
		`remount "a b"`:             "not a list of mount options",
		"remount noatime,ro":        "--recover-opts",
		"remount remount,sync":      "reconfigure OPTIONS",
		"open @f a;remount noatime": "close it first",
		"remount " + strings.Repeat("x", maxOptions+1): "the limit is",
	} {
		_, err := Parse("w.pcw", []byte(strings.ReplaceAll(text, ";", "\n")), nil)
		if (err == nil) != (want == "") || err != nil && !strings.Contains(err.Error(), want) {
			t.Errorf("%.60q gives %v, want %q", text, err, want)
		}
	}
}
