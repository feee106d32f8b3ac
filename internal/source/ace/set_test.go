package ace_test

import (
	"hash/maphash"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/powercut/powercut/internal/source/ace"
	"github.com/powercut/powercut/internal/source/jlang"
	"github.com/powercut/powercut/workload"
)

func whole() ace.Shard { return ace.Shard{Number: 1, Of: 1} }

func newSet(t rapid.TB, shard ace.Shard, bounds ...ace.Bounds) *ace.Set {
	t.Helper()
	set, err := ace.New(shard, bounds...)
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// The figures are those of ACE at its tag vOSDI18.
func TestCountsAndRepeats(t *testing.T) {
	for _, c := range []struct {
		seq           int
		nested        bool
		all, distinct int
	}{{1, false, 328, 310}, {1, true, 587, 560}, {2, false, 241_720, 211_840}, {2, true, 909_362, 812_780}} {
		if testing.Short() && c.seq > 1 {
			continue
		}
		b := ace.Paper(c.seq, "")
		b.Nested = c.nested
		set, seed, seen, all := newSet(t, whole(), b), maphash.MakeSeed(), map[uint64]bool{}, 0
		for w := range set.All(0) {
			hash := maphash.String(seed, w.Text)
			if w.Repeat != seen[hash] || w.Index != int64(all) {
				t.Fatalf("workload %d is %+v, and was seen before: %v", all, w, seen[hash])
			}
			seen[hash], all = true, all+1
		}
		if all != c.all || set.Count() != int64(c.all) || len(seen) != c.distinct {
			t.Errorf("%+v: counted %d, generated %d, distinct %d", c, set.Count(), all, len(seen))
		}
	}
}

func TestRepeatsOfTheDataSet(t *testing.T) {
	if testing.Short() {
		t.Skip("it generates the whole set")
	}
	// Of 22 choices, the two of mmapwrite ignore the 3, 3 and 2 ways to persist.
	distinct, want := 0, (20*3+2)*(20*3+2)*(20*2+2)
	for w := range newSet(t, whole(), ace.Paper(3, ace.Data)).All(0) {
		if !w.Repeat {
			distinct++
		}
	}
	if distinct != want {
		t.Errorf("%d workloads are not repeats, want %d", distinct, want)
	}
}

func TestWorkloadsParse(t *testing.T) {
	widest := ace.Widest()
	widest.Seq, widest.Nested, widest.Sizes = 2, true, []int64{0, 2500}
	deep := ace.Paper(3, "")
	deep.Nested = true
	sample, bounds := int64(300), []ace.Bounds{ace.Paper(1, ""), ace.Paper(2, ""), widest, ace.Paper(3, ace.Data)}
	if !testing.Short() {
		sample, bounds = 10_000, append(bounds, deep, ace.Paper(3, ace.Metadata), ace.Paper(3, ace.Nested))
	}
	for _, b := range bounds {
		for w := range newSet(t, ace.Shard{Number: 1, Of: newSet(t, whole(), b).Count()/sample | 1}, b).All(0) {
			if _, err := workload.Parse(w.Name, []byte(w.Text), nil); err != nil {
				t.Fatalf("%v\n%s", err, w.Text)
			}
		}
	}
}

func TestDependencies(t *testing.T) {
	want := map[string]string{
		"rename foo bar; fsync foo":          "creat foo;rename foo bar;creat foo;fsync foo",
		"rename A B; fsync A":                "mkdir A;rename A B;mkdir A;fsync A",
		"link foo A/bar; fsync .":            "mkdir A;creat foo;link foo A/bar;fsync .",
		"write foo across; sync":             "creat foo;write foo 0 32k;write foo 30768 5000;sync",
		"dwrite foo append; fsync foo":       "creat foo;dswrite foo 0 32k;fsync foo",
		"falloc foo punch append; fsync bar": "creat foo;write foo 0 32k;? falloc foo punch 32k 32k;creat bar;fsync bar",
		"removexattr foo; sync":              "creat foo;? setxattr foo user.xattr1 val1;? removexattr foo user.xattr1;sync",

		"creat foo; sync; creat foo; fsync foo":                 "creat foo;sync;open @f1 foo;unlink foo;creat foo;fsync foo",
		"link foo bar; sync; link foo bar; fsync bar":           "creat foo;link foo bar;sync;unlink bar;link foo bar;fsync bar",
		"creat A/foo; fsync A/bar; mkdir A; fsync B":            "mkdir A;creat A/foo;creat A/bar;fsync A/bar;unlink A/foo;unlink A/bar;rmdir A;mkdir A;mkdir B;fsync B",
		"truncate foo 2500; none; fdatasync foo":                "creat foo;write foo 0 32k;truncate foo 2500;fdatasync foo",
		"creat A/foo; none; rename A B; fsync A/foo":            "mkdir A;creat A/foo;rename A B;mkdir A;fsync B/foo",
		"falloc foo keep across; none; dwrite foo append; sync": "creat foo;write foo 0 32k;? falloc foo keep 30768 5000;? dswrite foo 35768 32k;sync",
	}
	for w := range newSet(t, whole(), ace.Paper(1, ""), ace.Paper(2, "")).All(0) {
		title, body, _ := strings.Cut(strings.TrimPrefix(w.Text, "# ACE: "), "\n")
		if ops, ok := want[title]; ok && body != strings.ReplaceAll(ops, ";", "\n")+"\n" {
			t.Errorf("%s is\n%swant %s", w.Name, w.Text, ops)
		}
		delete(want, title)
	}
	if len(want) > 0 {
		t.Errorf("these were not generated: %q", want)
	}
}

func TestShardsAndSkipping(t *testing.T) {
	small := ace.Paper(3, ace.Metadata)
	small.Ops, small.Files, small.Others = []jlang.Verb{jlang.Unlink}, small.Files[:1], small.Others[:1]
	bounds := []ace.Bounds{ace.Paper(1, ""), small}
	all := slices.Collect(newSet(t, whole(), bounds...).All(0))
	if all[41].Name != "seq1-000042.pcw" || all[328].Name != "seq3-metadata-000001.pcw" {
		t.Errorf("the names are %s and %s", all[41].Name, all[328].Name)
	}
	rapid.Check(t, func(t *rapid.T) {
		of := rapid.Int64Range(1, 500).Draw(t, "of")
		shard := ace.Shard{Number: rapid.Int64Range(1, of).Draw(t, "number"), Of: of}
		var want []ace.Workload
		for i := shard.Number - 1; i < int64(len(all)); i += of {
			w := all[i]
			w.Index = int64(len(want))
			want = append(want, w)
		}
		set, from := newSet(t, shard, bounds...), rapid.IntRange(0, len(want)).Draw(t, "from")
		if got := slices.Collect(set.All(int64(from))); !slices.Equal(got, want[from:]) || set.Count() != int64(len(want)) {
			t.Fatalf("the shard counts %d of %d, and gives %v", set.Count(), len(want), got)
		}
	})
}

func BenchmarkSeq2(b *testing.B) {
	set, generated := newSet(b, whole(), ace.Paper(2, "")), 0
	for b.Loop() {
		for range set.All(0) {
			generated++
		}
	}
	b.ReportMetric(float64(generated)/b.Elapsed().Seconds(), "workloads/s")
}
