package generator_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/internal/source/generator"
	"github.com/powercut/powercut/workload"
)

func generate(seed uint64, o generator.Options) *workload.Workload {
	return generator.Generate(rand.New(rand.NewPCG(seed, 0)), o)
}

func verbs(names string) (list []workload.Verb) {
	for name := range strings.FieldsSeq(names) {
		list = append(list, workload.Verb(name))
	}
	return list
}

func portableVerbs() []workload.Verb {
	return verbs(`creat mkdir rmdir unlink mkfifo link symlink rename exchange write dwrite swrite dswrite mwrite
		append truncate falloc clone copy read chmod chown utimes setxattr removexattr fsync fdatasync msync sync
		syncrange freeze thaw open tmpfile linkfd close dropcaches remount`)
}

func isOptional(op workload.Op) bool {
	return slices.Contains(verbs("falloc clone dwrite dswrite exchange tmpfile linkfd"), op.Verb)
}

func persists(op workload.Op) bool {
	return slices.Contains(verbs("fsync fdatasync msync sync"), op.Verb)
}

// runOnHost returns the share of operations that succeeded, on a file system
// that refuses refusePercent of the optional ones.
func runOnHost(t *testing.T, refusePercent int) float64 {
	if err := unix.Setxattr(t.TempDir(), "user.probe", []byte("x"), 0); err != nil {
		t.Skipf("the temporary folder takes no extended attributes: %v", err)
	}
	var succeeded, total float64
	for seed := range uint64(scaled(150)) {
		t.Run(fmt.Sprint("seed", seed), func(t *testing.T) {
			w, h := generate(seed, generator.Options{Ops: 60}), newHost(t)
			refusals := rand.New(rand.NewPCG(seed, 1))
			for _, op := range w.Ops {
				total++
				if isOptional(op) && refusals.IntN(100) < refusePercent {
					continue
				}
				if err := h.run(op); err == nil {
					succeeded++
				} else if !op.MayFail {
					t.Fatalf("line %d, %s: %v\n%s", op.Line, op, err, w)
				}
			}
			if h.largest >= 64<<10 {
				t.Errorf("a file grew to %d bytes\n%s", h.largest, w)
			}
		})
	}
	return succeeded / total
}

func TestNearlyEveryOperationSucceeds(t *testing.T) {
	rate := runOnHost(t, 0)
	t.Logf("%.1f%% succeeded", 100*rate)
	if rate < 0.94 {
		t.Error("want at least 94%")
	}
}

func TestPlainLinesSucceedWhateverIsRefused(t *testing.T) {
	for _, percent := range []int{50, 100} {
		t.Run(fmt.Sprint(percent, "percent"), func(t *testing.T) { runOnHost(t, percent) })
	}
}

func TestMixOfOperations(t *testing.T) {
	const workloads, length = 400, 20
	count, modes, persistent := map[workload.Verb]int{}, map[workload.FallocMode]bool{}, 0
	for seed := range uint64(workloads) {
		for _, op := range generate(seed, generator.Options{Ops: length}).Ops {
			count[op.Verb]++
			if op.Verb == workload.Falloc {
				modes[op.Falloc] = true
			}
			if persists(op) {
				persistent++
			}
		}
	}
	t.Log(count)
	for _, verb := range portableVerbs() {
		if count[verb] == 0 {
			t.Errorf("%s never appears", verb)
		}
	}
	if len(modes) != 7 {
		t.Errorf("falloc modes %v, want all 7", modes)
	}
	if percent := 100 * persistent / (workloads * length); percent < 20 || percent > 30 {
		t.Errorf("%d%% are persistence operations, want about a quarter", percent)
	}
}

func TestShapeOfEveryWorkload(t *testing.T) {
	for seed := range uint64(scaled(200)) {
		o := generator.Options{Ops: 1 + int(seed%40)}
		w := generate(seed, o)
		if len(w.Ops) != o.Ops || !persists(w.Ops[o.Ops-1]) {
			t.Fatalf("seed %d: want %d operations, the last for persistence:\n%s", seed, o.Ops, w)
		}
		if again := generate(seed, o); !reflect.DeepEqual(w, again) {
			t.Fatalf("seed %d gave\n%s\nand then\n%s", seed, w, again)
		}
		if parsed, err := workload.Parse(w.Name, []byte(w.String()), nil); err != nil || !reflect.DeepEqual(w, parsed) {
			t.Fatalf("seed %d does not round-trip: %v", seed, err)
		}
		for i, op := range w.Ops {
			wholeBlocks := slices.Contains(verbs("dwrite dswrite clone"), op.Verb) ||
				op.Falloc == workload.Collapse || op.Falloc == workload.Insert
			switch {
			case isOptional(op) && !op.MayFail:
				t.Errorf("seed %d: %s lacks its ?", seed, op)
			case wholeBlocks && (op.Offset|op.DestOffset|op.Length)%4096 != 0:
				t.Errorf("seed %d: %s is not aligned", seed, op)
			case op.Verb == workload.Freeze && w.Ops[i+1].Verb != workload.Thaw:
				t.Errorf("seed %d: %s follows freeze", seed, w.Ops[i+1])
			}
		}
	}
}

func TestWithout(t *testing.T) {
	o := generator.Options{
		Ops: 40, Without: verbs("rename fsync thaw"),
		WithoutFalloc: []workload.FallocMode{workload.Punch, workload.Insert},
	}
	for seed := range uint64(100) {
		for _, op := range generate(seed, o).Ops {
			if slices.Contains(o.Without, op.Verb) || op.Verb == workload.Freeze || slices.Contains(o.WithoutFalloc, op.Falloc) {
				t.Fatalf("seed %d has %s", seed, op)
			}
		}
	}
}

func TestExtremeOptions(t *testing.T) {
	if got := generate(1, generator.Options{Without: portableVerbs()}).String(); got != "sync\n" {
		t.Errorf("with no verb allowed, got %q, want a lone sync", got)
	}
	for ops, want := range map[int]int{-1: 20, 0: 20, 500: 500} {
		if got := len(generate(1, generator.Options{Ops: ops}).Ops); got != want {
			t.Errorf("Ops %d gave %d operations, want %d", ops, got, want)
		}
	}
}
