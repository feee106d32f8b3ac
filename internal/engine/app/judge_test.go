package app

import (
	"bytes"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/powercut/powercut/internal/guest/trace"
	"github.com/powercut/powercut/tree"
)

// A crash is a disk after a number of calls, the titles of its findings, and the advice for the first.
type crash struct {
	after  int
	disk   string
	titles []string
	advice string
}

func passes(after int, disk string) crash { return crash{after: after, disk: disk} }

func fails(after int, disk, title, advice string) crash {
	return crash{after, disk, []string{title}, advice}
}

const safeSave = "creat t; write t new; close t; fsync t; rename t f; fsync ."

func TestJudge(t *testing.T) {
	for _, c := range []struct {
		name, initial, program string
		crashes                []crash
	}{
		{"a rewrite", "f=old twin=old", "creat f; write f new; close f", []crash{
			passes(3, "f=old twin=old"), passes(3, "f=new twin=old"),
			fails(1, "f= twin=old", lostByRewrite, "no fsync helps: in place of call 1"),
			fails(3, "f=wen twin=old", lostByRewrite, ""), fails(3, "f=ne twin=old", lostByRewrite, ""),
			fails(0, "f=old", lostDurable, ""),
			fails(4, "f=old twin=old", lostAfterExit, `fsync "f" before the program ends`),
		}},
		{"a safe save", "f=old", safeSave, []crash{
			passes(2, "f=old t=n"), passes(5, "f=old t=new"), passes(5, "f=old"), passes(7, "f=new"),
			fails(6, "f=old", lostDurable, ""),
		}},
		{"safe saves through one temporary name", "f=old",
			safeSave + ";" + strings.ReplaceAll(safeSave, "new", "newer"), []crash{
				passes(6, "f=new"), passes(8, "f=new t=ne"), passes(13, "f=newer"), fails(12, "f=new", lostDurable, ""),
			}},
		{"a rename with no fsync", "f=old", "creat t; write t new; close t; rename t f", []crash{
			passes(4, "f=old t="), fails(4, "f=", lostByRename, `fsync "t" before call 4`),
		}},
		{"a safe save and then an unsafe one", "f=old",
			"creat t; write t a; fsync t; rename t f; creat t; write t b; close t; rename t f", []crash{
				fails(8, "f=", lostByRename, `fsync "t" before call 8`),
			}},
		{"no fsync of the folder", "f=old", "creat t; write t new; fsync t; rename t f; print; fsync .", []crash{
			passes(4, "f=old t=new"), fails(5, "f=old t=new", lostAfterLine, `fsync the folder "." after call 4`),
		}},
		{"an unlink first", "f=old", "creat t; write t new; fsync t; unlink f; rename t f", []crash{
			fails(4, "t=new", onlyElsewhere, "in place of call 4"), fails(4, "", lostByUnlink, "in place of call 4"),
		}},
		{"a backup by rename", "f=old", "rename f f~; creat f; write f new; fsync f", []crash{
			fails(2, "f~=old f=", onlyElsewhere, ""), passes(4, "f~=old f=new"), fails(4, "f=new", lostDurable, ""),
		}},
		{"an empty file made durable", "f=old", "creat f; fsync f; write f line; fsync f", []crash{
			passes(1, "f="), passes(3, "f=li"), fails(4, "f=li", lostDurable, ""),
		}},
		{"a removal made durable", "f=old", "unlink f; fsync .; creat f; write f new; close f",
			[]crash{passes(1, ""), passes(5, "f=")}},
		{"an append", "f=old", "write f 12; close f; write f 34; close f", []crash{
			passes(4, "f=old"), passes(4, "f=old1"), passes(4, "f=old\x00\x00"),
			fails(4, "f=ol", lostDurable, ""), fails(4, "f=dlo12", lostDurable, ""),
		}},
		{"a rename", "a=1", "rename a b", []crash{passes(1, "a=1"), passes(1, "b=1"), fails(1, "b=", lostDurable, "")}},
		{"a removal beside other work", "a=1", "creat b; write b 2; close b; unlink a", []crash{passes(4, "b=")}},
		{"a move by copy", "A=/ a=1 twin=1", "read a; creat A/b; write A/b 1; close A/b; unlink a; fsync .", []crash{
			passes(5, "A=/ a=1 A/b= twin=1"), passes(6, "A=/ A/b=1 twin=1"),
			fails(6, "A=/ A/b= twin=1", lostByMove, `fsync the folder "A" after call 2; fsync "A/b" before call 5`),
		}},
		{"a split", "a=12", "read a; creat b; write b 1; close b; creat c; write c 2; close c; unlink a", []crash{
			passes(8, "b=1 c=2"), fails(8, "b=1 c=", lostByMove, `fsync "c" before call 8`),
		}},
		{"a compaction that also logs", "a=1 log=x",
			"read a; creat b; write b z; fsync b; fsync .; write log y; close log; unlink a", []crash{
				passes(8, "b=z log=x"),
			}},
		{"a scratch copy", "a=1", "read a; creat t; write t 1; close t; unlink a; unlink t", []crash{passes(5, "t=")}},
		{"a copy that is truncated away", "f=old", "read f; creat f.1; write f.1 old; close f.1; creat f; fsync f",
			[]crash{
				fails(6, "f= f.1=", lostByMove, `fsync "f.1" before call 5`),
			}},
		{"a backup that is removed too early", "f=old",
			"rename f f~; creat f; write f new; close f; unlink f~", []crash{
				fails(5, "f=", lostByRename, `fsync the folder "." after call 2; fsync "f" before call 5`),
				fails(2, "f= f~=old", onlyElsewhere, "no fsync helps"), passes(5, "f=new"),
			}},
		{"a swap of folders", "S=/ S/a=1",
			"mkdir N; creat N/a; write N/a 2; close N/a; rename S O; rename N S; unlink O/a; unlink O", []crash{
				fails(8, "S=/ S/a=", lostByRename, `fsync "N/a" before call 6`), passes(8, "S=/ S/a=2"),
				fails(5, "O=/ O/a=1 N=/ N/a=", onlyElsewhere, "RENAME_EXCHANGE"),
			}},
		{"a swap of symbolic links", "v1=1 now=@v1",
			"creat v2; write v2 2; close v2; symlink t v2; rename t now; fsync .; unlink v1", []crash{
				passes(5, "v1=1 v2= now=@v1"), passes(7, "v2=2 now=@v2"),
				fails(6, "v1=1 v2= now=@v2", onlyElsewhere, `fsync "v2" before call 5`),
				fails(7, "v2= now=@v2", lostByRename, `fsync "v2" before call 5`),
			}},
		{"a new backup by a link", "f=old f~=older",
			"creat t; write t new; fsync t; unlink f~; link f f~; rename t f", []crash{
				passes(4, "f=old t=new"), passes(6, "f=new f~=old"), fails(6, "f=new", lostDurable, ""),
			}},
		{"a new backup by a copy", "f=old f~=older",
			"read f; creat f~; write f~ old; fsync f~;" + safeSave, []crash{passes(2, "f=old f~=")}},
		{"an overwrite with another file", "f=old g=new", "read g; creat f; write f new; close f", []crash{
			fails(2, "f= g=new", lostByRewrite, ""),
		}},
		{"an unlink before the rename of an old file", "f=old g=new", "unlink f; rename g f", []crash{
			fails(1, "g=new", onlyElsewhere, ""),
		}},
		{"a swap of files", "a=1 b=2", "rename a t; rename b a; rename t b", []crash{
			fails(1, "t=1 b=2", onlyElsewhere, ""),
		}},
		{"an empty file that is replaced", "f=", "unlink f; creat f; write f new; close f", []crash{passes(1, "")}},
		{"a rotation of logs", "log=b log.1=a",
			"rename log.1 log.2; rename log log.1; append log; write log c; close log", []crash{
				passes(1, "log=b log.2=a"), passes(2, "log.1=b log.2=a"), passes(5, "log= log.1=b log.2=a"),
				fails(5, "log=c log.2=a", lostDurable, ""),
			}},
		{"a rotation of an open log", "log=a", "write log bc; rename log log.1", []crash{
			passes(2, "log=ab"), passes(2, "log.1=a"), passes(2, "log.1=ab"), fails(2, "log.1=", lostDurable, ""),
		}},
		{"a rotation by a copy", "log=a",
			"read log; creat log.1; write log.1 a; fsync log.1; creat log; fork; append log; write log b; close log",
			[]crash{passes(5, "log= log.1=a"), fails(5, "log=", lostByMove, `fsync the folder "." after call 2`)}},
		{"a removal and a line in a log", "pid=1 log=x", "read pid; unlink pid; write log bye; close log", []crash{
			fails(4, "log=x", mayBeLostByMove, `make call 2 only after "log" is written`), passes(4, "log=xbye"),
		}},
		{"a compression into a redirection", "a=123", "creat z; read a; write z z; close z; unlink a", []crash{
			fails(5, "z=", lostByMove, `fsync "z" before call 5`),
		}},
		{"a merge", "a=1 b=22 all=x", "read a; read b; write all 122; close all; unlink a; unlink b", []crash{
			fails(6, "all=x", lostByMove, `fsync "all" before call 5`),
		}},
		{"an overwrite after another file's sync", "f=aaaa log=x", "write log y; fsync log; overwrite f bbbb; close f",
			[]crash{fails(4, "f=bbaa log=xy", lostByRewrite, "")}},
		{"an overwrite", "f=aaaa", "overwrite f bbbb; fsync f",
			[]crash{passes(1, "f=bbbb"), fails(1, "f=bbaa", lostByRewrite, "")}},
		{"a database", "db=aaaa", "creat j; write j aaaa; fsync j; overwrite db bbbb; fsync db; unlink j",
			[]crash{passes(4, "db=bbaa j=aaaa")}},
	} {
		t.Run(c.name, func(t *testing.T) {
			h := runProgram(t, c.initial, c.program)
			if got, want := len(h.Unjudged()) > 0, c.name == "a database"; got != want {
				t.Errorf("not judged: %q", h.Unjudged())
			}
			for _, crash := range c.crashes {
				checkCrash(t, h, crash)
			}
		})
	}
}

func checkCrash(t *testing.T, h *History, c crash) {
	t.Helper()
	disk := diskOf(h, c.disk)
	var titles []string
	for _, f := range h.Judge(disk) {
		if f.PromisedAt <= c.after && !slices.Contains(titles, f.Title()) {
			titles = append(titles, f.Title())
		}
	}
	if !slices.Equal(titles, c.titles) {
		t.Errorf("%q after %d calls: got %q, want %q", c.disk, c.after, titles, c.titles)
	} else if c.advice != "" {
		if advice := adviceOf(h, h.Diagnose(disk, c.after, titles[0])); !strings.Contains(advice, c.advice) {
			t.Errorf("%q after %d calls: the advice is %q, want %q", c.disk, c.after, advice, c.advice)
		}
	}
}

func adviceOf(h *History, d Diagnosis) string {
	advice := d.Changes
	for _, fix := range d.Fixes {
		text, _ := h.Describe(fix)
		advice = append(advice, text)
	}
	return strings.Join(advice, "; ")
}

func TestAdviceForAResultIsInOrderAndNoMoreThanNeeded(t *testing.T) {
	for _, c := range []struct{ program, disk, want string }{
		{"creat t; write t new; close t; rename t f", "f=old",
			`fsync "t" before call 4; fsync the folder "." after call 4`},
		{"mkdir N; creat N/a; write N/a 1; fsync N/a; fsync N; rename N S", "f=old",
			`fsync the folder "." after call 6`},
		{"creat a; write a 1; close a; fsync .", "f=old a=", `fsync "a" before the program ends`},
		{"creat a; write a 1; fsync a; creat b; write b 2; fsync b", "f=old", `fsync the folder "." after call 4`},
	} {
		h := runProgram(t, "f=old", c.program)
		if got := adviceOf(h, h.Diagnose(diskOf(h, c.disk), len(h.calls), lostAfterExit)); got != c.want {
			t.Errorf("%s: got %q, want %q", c.program, got, c.want)
		}
	}
}

func TestAFailedCheckGetsAnFsyncBeforeEachLineThatAcknowledgesAnAppend(t *testing.T) {
	h := runProgram(t, "log=a", "write log b; print; write log c; print")
	got := adviceOf(h, h.Diagnose(diskOf(h, "log=a"), 2, "the check fails"))
	if want := `fsync "log" before call 2; fsync "log" before call 4`; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAnOldVersionIsNotCalledOtherBytes(t *testing.T) {
	h := runProgram(t, "f=old swap=x", "creat swap; creat f; write f new; close f")
	got := h.Diagnose(diskOf(h, "f=old swap="), 5, lostAfterExit).Files
	if want := []string{`"f": 3 bytes, as before the program; the program had 3 bytes`}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFailedCheckIsExplainedByTheNamesThatDiffer(t *testing.T) {
	h := runProgram(t, "ref=1 config=x",
		"read config; creat other; fsync other; creat lock; write lock 2; fsync lock; rename lock ref; print")
	d := h.Diagnose(diskOf(h, "ref=1 lock=2 config=x other="), 8, "the check fails")
	if want := []int{4, 5, 6, 7, 8}; !slices.Equal(d.Calls, want) ||
		adviceOf(h, d) != `fsync the folder "." after call 7` {
		t.Errorf("got calls %v, want %v; advice %q", d.Calls, want, adviceOf(h, d))
	}
}

// Each sum of a prefix is that of a file of just those bytes, wherever blocks of zeros are left out as holes.
func TestSumsOfPrefixes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var data []byte
		for _, fill := range rapid.SliceOfN(rapid.ByteRange(0, 2), 1, 8).Draw(t, "fills") {
			data = append(data,
				bytes.Repeat([]byte{fill}, rapid.SampledFrom([]int{1, 100, tree.BlockSize, 5000}).Draw(t, "run"))...)
		}
		length := rapid.Int64Range(1, int64(len(data))).Draw(t, "length")
		sparse, offset := trace.NewSummer([]int64{length}), int64(0)
		for block := range slices.Chunk(data, tree.BlockSize) {
			if len(bytes.Trim(block, "\x00")) > 0 {
				sparse.Add(offset, block)
			}
			offset += tree.BlockSize
		}
		found, prefix := sparse.Finish(tree.File, int64(len(data))), slices.Clone(data[:length])
		if !found.StartsWith(foundOf(string(prefix), nil).Content) {
			t.Fatal("the file does not start with its prefix")
		}
		prefix[rapid.IntRange(0, len(prefix)-1).Draw(t, "changed")] ^= 4
		if found.StartsWith(foundOf(string(prefix), nil).Content) {
			t.Fatal("the file starts with other bytes")
		}
	})
}
