package main

import (
	"bytes"
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/powercut/powercut/internal/usage"
	"github.com/powercut/powercut/qemuhook"
	"github.com/powercut/powercut/statex"
)

// runStatesCommand runs in a new folder that holds "base" and a "log" of two unflushed writes.
func runStatesCommand(t *testing.T, args string) (string, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	t.Setenv("POWERCUT_CACHE", t.TempDir())
	data := bytes.Repeat([]byte{1}, 4096)
	var log, out bytes.Buffer
	err := qemuhook.WriteLog(&log, []statex.Entry{
		{Kind: statex.Write, Length: 4096, Data: data},
		{Kind: statex.Write, Offset: 4096, Length: 4096, Data: data},
	})
	err = errors.Join(err, os.WriteFile("log", log.Bytes(), 0o600), os.WriteFile("base", make([]byte, 8192), 0o600))
	if err != nil {
		t.Fatal(err)
	}
	cmd := newStatesCommand()
	cmd.SetArgs(strings.Fields(args))
	cmd.SetOut(&out)
	cmd.SilenceErrors, cmd.SilenceUsage = true, true
	err = cmd.ExecuteContext(t.Context())
	return out.String(), err
}

func TestStatesSummary(t *testing.T) {
	for flags, want := range map[string]string{
		"":                    "3 in order, 0 with writes lost\nindex     out/states.jsonl\n",
		"--lose 1 --budget 0": "left out  1, beyond --budget 0\n",
		"--lose 1 --json":     `"states":4,"kept":4,"in_order":3,"duplicates":0,"left_out":0,`,
	} {
		got, err := runStatesCommand(t, "log --base base --out out "+flags)
		if err != nil || !strings.Contains(got, want) {
			t.Errorf("%q: got %q, %v; want %q", flags, got, err, want)
		}
	}
}

func TestStatesBadUsage(t *testing.T) {
	for args, want := range map[string]string{
		"--base base --out out":                 "takes one log",
		"log --out out":                         "--base is missing",
		"log --base base":                       "--out is missing",
		"log --base base --out out --lose -1":   "--lose is -1",
		"log --base base --out out --budget -1": "--budget is -1",
		"gone --base base --out out":            "no such file",
	} {
		_, err := runStatesCommand(t, args)
		if !usage.Is(err) || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want a usage error with %q", args, err, want)
		}
	}
}
