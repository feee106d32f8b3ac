package jlang_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/powercut/powercut/internal/source/jlang"
	"github.com/powercut/powercut/workload"
)

// head takes ten lines.
const head = "# define;test;A;B;foo;bar;A/foo;# declare;local_checkpoint;# setup;"

// source spells out steps that are separated by semicolons, with "RW" for the arguments of open.
func source(text string) []byte {
	return []byte(strings.NewReplacer(";", "\n", " RW", " O_RDWR|O_CREAT 0777").Replace(text) + "\n")
}

func translations() map[string]string {
	return map[string]string{
		"mkdir A 0777;open Afoo RW;write Afoo 0 32768;none;opendir test 0777;fsync test;checkpoint 1;close Afoo;close test": "" +
			"mkdir A;creat A/foo;write A/foo 0 32k;fsync .",
		"open foo RW;dwrite foo 0 8192;open foo RW;dwrite foo 35768 32768;sync": "creat foo;dswrite foo 0 8k;? dswrite foo 35768 32k;sync",
		"open foo RW;mmapwrite foo 4096 32768":                                  "creat foo;? falloc foo alloc 4k 32k;? mwrite foo 4k 32k;msync foo 4k 8k",
		"open foo RW;falloc foo FALLOC_FL_ZERO_RANGE 0 1;falloc foo FALLOC_FL_ZERO_RANGE|FALLOC_FL_KEEP_SIZE 0 2;falloc foo 0 0 3": "" +
			"creat foo;? falloc foo zero 0 1;? falloc foo zerokeep 0 2;? falloc foo alloc 0 3",
		"open foo RW;falloc foo FALLOC_FL_PUNCH_HOLE|FALLOC_FL_KEEP_SIZE 0 1;falloc foo FALLOC_FL_KEEP_SIZE 0 2": "" +
			"creat foo;? falloc foo punch 0 1;? falloc foo keep 0 2",
		"open foo RW;fsetxattr foo;removexattr foo;truncate foo 2500;fdatasync foo": "" +
			"creat foo;? setxattr foo user.xattr1 val1;? removexattr foo user.xattr1;truncate foo 2500;fdatasync foo",
		"mkdir A 0777;open foo RW;close foo;link foo bar;remove foo;remove A": "mkdir A;creat foo;link foo bar;unlink foo;rmdir A",
		// A descriptor stays with its file.
		"mkdir A 0777;open Afoo RW;rename A B;fsync Afoo":            "mkdir A;creat A/foo;rename A B;fsync B/foo",
		"open foo RW;unlink foo;fsync foo;close foo":                 "creat foo;open @f1 foo;unlink foo;fsync @f1;close @f1",
		"open foo RW;open bar RW;rename foo bar;fsync foo;fsync bar": "creat foo;creat bar;open @f1 bar;rename foo bar;fsync bar;fsync @f1",
		// Calls that fail.
		"open foo RW;write foo -2000 5000;sync":        "creat foo;sync",
		"open Afoo RW;write Afoo 0 1;rmdir A;sync":     "? creat A/foo;? rmdir A;sync",
		"mkdir A 0777;rename A Afoo;truncate A 0":      "mkdir A;? rename A A/foo;? truncate A 0",
		"symlink foo bar;sync;open bar RW;fsync bar":   "symlink /foo bar;sync;? creat bar;? fsync bar",
		"mknod foo S_IFBLK 0;sync;fsync foo;close foo": "mkfifo foo;sync;? fsync foo",
	}
}

func TestTranslation(t *testing.T) {
	for steps, want := range translations() {
		w, err := jlang.Parse("j", source(head+"# run;"+steps))
		if err != nil || w.String() != string(source(want)) {
			t.Errorf("%s gives\n%v%v\nwant %s", steps, w, err, want)
		}
	}
}

func TestSetupAndLinesInEveryEncoding(t *testing.T) {
	plain := string(source(head + "open foo RW;unlink foo;;# run;open bar RW;;fsync bar;checkpoint 1"))
	want := []string{"11 creat foo", "12 open @f1 foo", "12 unlink foo", "14 close @f1", "14 remount", "15 creat bar", "17 fsync bar"}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(plain)
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{plain, "\ufeff" + plain, utf16, strings.TrimSpace(plain),
		strings.ReplaceAll(plain, "\n", " \r\n"), strings.ReplaceAll(plain, "\n", "\r"), strings.ReplaceAll(plain, " ", "\t")} {
		w, err := jlang.Parse("j", []byte(text))
		if err != nil || !jlang.Detect([]byte(text)) {
			t.Fatalf("%q is not read as j-lang: %v", text, err)
		}
		var got []string
		for _, op := range w.Ops {
			got = append(got, fmt.Sprint(op.Line, " ", op))
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q gives %q", text, got)
		}
	}
}

func TestRefusals(t *testing.T) {
	const run = head + "# run;"
	for text, want := range map[string]string{
		"# J2-Lang;file1 foo":                          "j:1: this is j2-lang",
		"sync":                                         `j:1: j-lang starts with "# define"`,
		"#\x00 \x00d\x00":                              "j:1: the line holds a NUL byte",
		"# define;A/foo;Af/oo":                         `j:3: "A/foo" and "Af/oo" would both be called "Afoo"`,
		"# define;../foo":                              "j:2: \"./../foo\" leaves the file system",
		"# define;mkdir A 0777":                        `j:2: "mkdir A 0777" is not one path`,
		head + "sync":                                  "j:11: the workload has no operations",
		head + "sync;# run;none":                       "j:13: the workload has no operations",
		run + "# a remark":                             `j:12: "remark" is not one of the sections`,
		run + "# setup":                                "j:12: setup cannot follow run",
		run + "chmod foo 0777":                         `j:12: "chmod" is not a verb`,
		run + "unlink A/foo":                           `j:12: unlink NAME: "A/foo" is not a path under`,
		run + "write foo 0":                            `must be "write NAME OFFSET LENGTH"`,
		run + "truncate foo 4k":                        `j:12: truncate LENGTH: "4k" is not a decimal number`,
		run + "mkdir A 0999":                           "not an octal mode",
		run + "open foo O_RDONLY 0777":                 "is not O_RDWR|O_CREAT",
		run + "open foo RW;falloc foo 7 0 1":           `j:13: falloc MODE: "7" is not`,
		run + "open foo RW;dwrite foo 0 0;fsync foo":   `j:14: fsync needs "foo" to be open`,
		run + "open foo RW;none;write foo 0 999999999": "j:14: write LEN: 999999999 is more than the limit",
		run + strings.Repeat("sync;", 5001):            "j:5012: the workload has more than the limit of 5000 steps",
		strings.Repeat(";", 1<<20):                     "j: the file is larger than the limit",
	} {
		if _, err := jlang.Parse("j", source(text)); !errors.As(err, new(*workload.Error)) || !strings.Contains(err.Error(), want) {
			t.Errorf("%.120q gives %v, want %s", text, err, want)
		}
	}
}

func TestDetectLeavesOtherText(t *testing.T) {
	for _, text := range []string{"", "# run;sync", "# what we define;# first run;sync", "mkdir A;# define;# run"} {
		if jlang.Detect(source(text)) {
			t.Errorf("%q is taken for j-lang", text)
		}
	}
}

// FuzzParse checks that whatever is read can be saved as .pcw, and that lines are those of the text.
func FuzzParse(f *testing.F) {
	for steps := range translations() {
		f.Add(source(head + "# run;" + steps))
		f.Add(source(head + steps + ";# run;sync"))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		lines := 1 + strings.Count(string(text), "\n") + strings.Count(string(text), "\r")
		w, err := jlang.Parse("j", text)
		if err != nil {
			if fault, ok := errors.AsType[*workload.Error](err); !ok || fault.Line > lines {
				t.Fatalf("the error %v has no line of the text", err)
			}
			return
		}
		again, err := workload.Parse("j", []byte(w.String()), nil)
		if err != nil {
			t.Fatal(err)
		}
		for i, op := range w.Ops {
			if again.Ops[i].Line = op.Line; again.Ops[i] != op || op.Line < 1 || op.Line > lines {
				t.Fatalf("%+v is read back as %+v", op, again.Ops[i])
			}
		}
	})
}
