package verifier_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"pgregory.net/rapid"

	"github.com/powercut/powercut/tree"
	"github.com/powercut/powercut/validfinder"
	"github.com/powercut/powercut/verifier"
	"github.com/powercut/powercut/workload"
)

// A faulty guest is the model, with copies and zeroed ranges added, whose last operation also does what fault does.
type faulty struct {
	model
	at    int
	fault func(*faulty)
	errno syscall.Errno // of that operation
}

func (f *faulty) file(name string) *node { return f.volume[f.lookup(name)] }

func (f *faulty) Observe(ctx context.Context, index int, op workload.Op) (validfinder.Result, error) {
	plain := op
	switch {
	case op.Verb == workload.Copy:
		plain = workload.Op{Verb: workload.Creat, Path: op.Dest}
	case op.Falloc == workload.Zero:
		plain = workload.Op{Verb: workload.Write, Path: op.Path, Offset: op.Offset, Length: op.Length, HasFill: true}
	}
	result, err := f.model.Observe(ctx, index, plain)
	if op.Verb == workload.Copy {
		result.Names, result.Arguments = []validfinder.Name{{}, result.Names[0]}, []tree.ID{f.lookup(string(op.Path))}
		f.copyData(op)
	}
	if index == f.at && f.fault != nil {
		f.fault(f)
		result.Errno = f.errno
	}
	for i, name := range result.Names {
		result.Names[i].Inode = f.entry(name)
	}
	for _, id := range result.Touched() {
		if id != "" && op.Modifies() {
			result.Inodes[id] = f.volume[id].inode()
		}
	}
	return result, err
}

func (f *faulty) copyData(op workload.Op) {
	from, to := f.file(string(op.Path)).data, f.file(string(op.Dest))
	if from = from[min(op.Offset, int64(len(from))):]; op.Length > 0 {
		from = from[:min(op.Length, int64(len(from)))]
	}
	if len(from) > 0 {
		to.resize(max(int64(len(to.data)), op.DestOffset+int64(len(from))))
		copy(to.data[op.DestOffset:], from)
	}
}

// departure returns the finding, if any, for lines that end with semicolons.
// The fault strikes in the line that starts with "!".
func departure(t failer, text string, splits int, fault func(*faulty)) *verifier.Finding {
	t.Helper()
	lines := strings.Split(text, ";")
	marked := slices.IndexFunc(lines, func(line string) bool { return strings.HasPrefix(line, "!") })
	guest := &faulty{fault: fault, at: marked}
	text = strings.ReplaceAll(strings.Join(lines, "\n"), "!", "")
	w, err := workload.Parse("workload", []byte(text), struct{ workload.Ioctls }{specOf(t, "btrfs").Ioctls()})
	noError(t, err)
	history, _, err := validfinder.Find(context.Background(), guest, w.Ops, splits)
	noError(t, err)
	d := validfinder.Check(history, w.Ops)
	if d == nil {
		return nil
	}
	return new(verifier.WrongWithoutCrash(d, w.Ops))
}

func zeroing(name string, start, end int) func(*faulty) {
	return func(f *faulty) { clear(f.file(name).data[start:end]) }
}

func TestLossWithNoCrashSaysWhichBytes(t *testing.T) {
	f := departure(t, "write f 0 15000 0x61;sync;!append f 10 0x62;sync", 32, zeroing("f", 12288, 15000))
	if f == nil {
		t.Fatal("no finding")
	}
	got := fmt.Sprint(f.Title(), "; ", f.Path, "; ", f.PromisedAt, "; ", f.Expected, "; ", f.Found)
	want := "with no crash, a file does not hold what was written to it; f; 3; " +
		"the 2712 bytes at offsets 12288 to 14999 start with 61 61 61 61 61 61 61 61; they start with 00 00 00 00 00 00 00 00"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
	if c := f.Claim; c.Bytes != (tree.Range{Start: 12288, End: 12296}) || string(c.Patterns[0][:]) != "aaaaaaaa" {
		t.Errorf("the claim is %+v", c)
	}
}

func TestWhatAnOperationMayChange(t *testing.T) {
	const start = "mkdir D;write a 0 9000;write D/b 0 100;setxattr a user.x 1;chmod a 6755;"
	remove := func(name string) func(*faulty) { return func(f *faulty) { delete(f.file(".").entries, name) } }
	enter := func(name, as string) func(*faulty) {
		return func(f *faulty) { f.file(".").entries[name] = f.lookup(as) }
	}
	create := func(name string) func(*faulty) {
		return func(f *faulty) { f.file(".").entries[name] = f.add(newNode(tree.File, syscall.S_IFREG)) }
	}
	resize := func(name string, size int64) func(*faulty) { return func(f *faulty) { f.file(name).resize(size) } }
	mode := func(name string, bits uint32) func(*faulty) {
		return func(f *faulty) { f.file(name).Mode = syscall.S_IFREG | bits }
	}
	failing := func(fault func(*faulty)) func(*faulty) { return func(f *faulty) { fault(f); f.errno = syscall.ENOSPC } }
	for _, c := range []struct {
		last  string
		fault func(*faulty)
		want  string
	}{
		{"!write a 10 10", zeroing("a", 19, 20), "bug lost-data a"},
		{"!write a 10 10", zeroing("a", 20, 21), "bug lost-data a"},
		{"!write a 10 10", zeroing("D/b", 0, 1), "bug lost-data D/b"},
		{"!write new 0 8k", zeroing("new", 0, 8192), "bug lost-data new"},
		{"!append a 10", resize("a", 9000), "bug wrong-attribute a"},
		{"!truncate a 20k", func(f *faulty) { f.file("a").data[9000] = 1 }, "bug lost-data a"},
		{"!falloc a keep 0 20k", resize("a", 20480), "bug wrong-attribute a"},
		{"!falloc a punch 0 4k", func(f *faulty) { f.file("a").data[7] = 1 }, "bug lost-data a"},
		{"!copy a 1 c 2 0", zeroing("c", 9000, 9001), "bug lost-data c"},
		{"!fsync a;creat z", zeroing("a", 0, 1), "bug lost-data a"},
		{"!write a 0 1", mode("a", 0o755), "ok"},
		{"!write a 0 1", mode("a", 0o644), "bug wrong-attribute a"},
		{"!write D/b 0 1", mode("a", 0o755), "bug wrong-attribute a"},
		{"!chmod a 600", mode("a", 0o6755), "bug wrong-attribute a"},
		{"!chown a 1 2", func(f *faulty) { f.file("a").GID = 0 }, "bug wrong-attribute a"},
		{"!setxattr a system.posix_acl_access x", mode("a", 0o600), "ok"},
		{"!setxattr a user.y 2", func(f *faulty) { f.file("a").setXattr("user.x", "") }, "bug wrong-attribute a"},
		{"!symlink a s", func(f *faulty) { f.file("s").Target = "b" }, "bug wrong-attribute s"},
		{"!creat c", remove("a"), "bug lost-name a"},
		{"!creat c", create("other"), "bug name-come-back other"},
		{"!mkdir E", create("E"), "bug wrong-attribute E"},
		{"!link a c", enter("c", "D/b"), "bug foreign-data c"},
		{"!rename a c", enter("a", "c"), "bug name-come-back a"},
		{"!unlink A", remove("a"), "ok"},
		{"symlink c s;!creat s", create("c"), "ok"},
		{"!append a 8k", failing(resize("a", 12288)), "ok"},
		{"!append a 8k", failing(resize("a", 8192)), "bug wrong-attribute a"},
		{"!write a 100 8k", failing(zeroing("a", 100, 200)), "ok"},
		{"!write a 100 8k", failing(zeroing("a", 99, 200)), "bug lost-data a"},
		{"!ioctl BTRFS_IOC_DEFRAG_RANGE a", zeroing("a", 0, 1), "bug lost-data a"},
		{"!ioctl BTRFS_IOC_SYNC .", remove("a"), "bug lost-name a"},
		{"!ioctl FS_IOC_SETFLAGS a flags=0x40", nil, "ok"},
		{"creat c;!ioctl FICLONE c src=a", nil, "ok"},
		{"creat c;!ioctl FICLONE c src=a", zeroing("D/b", 0, 1), "bug lost-data D/b"},
		{"!snapshot D S;write S/b 0 1;subvol-delete S", nil, "ok"},
		{"!snapshot D S", zeroing("D/b", 0, 1), "bug lost-data D/b"},
		{"tmpfile @h .;!write @h 0 1;close @h", func(f *faulty) { f.volume[f.subject].resize(2) }, "bug wrong-attribute"},
	} {
		// With one split, only the last operation and ioctls are followed by a walk.
		for _, splits := range []int{1, 32} {
			got := "ok"
			if f := departure(t, start+c.last, splits, c.fault); f != nil {
				got = verdictOf([]verifier.Finding{*f})
			}
			if got != c.want {
				t.Errorf("%s, with %d splits: got %s, want %s", c.last, splits, got, c.want)
			}
		}
	}
}

func TestIoctlWithNoLimitInItsSpecMayChangeAnything(t *testing.T) {
	ops := []workload.Op{
		{Verb: workload.Write, Path: "a", Length: 10},
		{Verb: workload.Ioctl, Path: ".", Call: &workload.Call{Text: "unknown"}},
		{Verb: workload.Append, Path: "a", Length: 10},
	}
	history, _, err := validfinder.Find(t.Context(), &faulty{at: 1, fault: zeroing("a", 0, 5)}, ops, 1)
	noError(t, err)
	if d := validfinder.Check(history, ops); d != nil {
		t.Errorf("got %+v", d)
	}
}

func TestLossBetweenWalksSaysWhereItMayLie(t *testing.T) {
	f := departure(t, "write a 0 10;creat b;creat c;creat d;!creat e;creat f", 2, zeroing("a", 0, 1))
	if f == nil || f.PromisedAt != 6 || !strings.Contains(f.Source, "before line 4") {
		t.Errorf("got %+v, want a finding at line 6 that goes back to line 4", f)
	}
}

// Whatever is done to two files, they pass as they are, and fail with any one byte changed.
func TestEveryWrongByteIsFound(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		number := func() int {
			blocks := rapid.IntRange(0, 3).Draw(t, "blocks")
			return blocks*tree.BlockSize + rapid.SampledFrom([]int{0, 0, 1, 13, 4095}).Draw(t, "bytes")
		}
		lines := []string{"write a 5 9000", "write b 0 13000"}
		for range rapid.IntRange(1, 6).Draw(t, "operations") {
			form := rapid.SampledFrom([]string{
				"write a # 1#", "append b #", "truncate a #", "truncate b #", "copy a # b # #", "copy b # a # #", "mwrite a # #",
				"falloc a punch # 1#", "falloc b zero # 1#", "falloc a alloc # 1#",
				"falloc b insert 4k 8k", "falloc a collapse 4k 4k",
			}).Draw(t, "form")
			for strings.Contains(form, "#") {
				form = strings.Replace(form, "#", fmt.Sprint(number()), 1)
			}
			lines = append(lines, "? "+form)
		}
		text := strings.Join(lines, ";") + ";!append a 1"
		if f := departure(t, text, 1, nil); f != nil {
			t.Fatalf("%s: a false alarm: %+v", text, f)
		}
		var offset int
		f := departure(t, text, 1, func(f *faulty) {
			offset = rapid.IntRange(0, len(f.file("a").data)-1).Draw(t, "offset")
			f.file("a").data[offset]++
		})
		if f == nil || f.Claim.Bytes != (tree.Range{Start: int64(offset), End: int64(offset) + 1}) {
			t.Fatalf("%s: a wrong byte at %d gives %+v", text, offset, f)
		}
	})
}
