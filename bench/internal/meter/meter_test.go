package meter

import (
	"bufio"
	"os"
	"testing"
)

func TestParseStat(t *testing.T) {
	for line, want := range map[string]stat{
		"7 (a) b (c) S 3 7 7 0 -1 4194304 90 0 0 0 1 20 300 4000 20 0 1 0": {parent: 3, ticks: 4321},
		"7 (cut) S 3": {},
		"":            {},
	} {
		if got := parseStat(line); got != want {
			t.Errorf("%q: got %+v, want %+v", line, got, want)
		}
	}
}

func TestTreeHasDescendantsAndNoOthers(t *testing.T) {
	ticks := map[int]int64{1: 1, 2: 10, 3: 100, 4: 1000, 5: 10000}
	children := map[int][]int{1: {2, 5}, 2: {3}, 3: {4}}
	if got := treeTicks(2, children, func(pid int) stat { return stat{ticks: ticks[pid]} }); got != 1110 {
		t.Errorf("got %d ticks, want 1110", got)
	}
}

func TestAHangIsChargedByTheWall(t *testing.T) {
	if got := (Reading{CPU: 10, Wall: 12}).Charge(2); got != 10 {
		t.Errorf("a busy tree is charged %v, want its CPU time", got)
	}
	if got := (Reading{CPU: 10, Wall: 60}).Charge(2); got != 30 {
		t.Errorf("an idle tree is charged %v, want half of its wall time", got)
	}
}

// Each child spins until its own CPU time is 5 ticks. The first is reaped, and the second lives on.
func TestLiveAndReapedChildrenCount(t *testing.T) {
	const script = `spin() { while read -ra f </proc/$BASHPID/stat; ((f[13] + f[14] < 5)); do :; done; }
		(spin)
		(spin; echo spun; exec sleep 600) &
		trap 'kill $!' INT
		wait`
	output, log, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer output.Close()
	p, err := Start(t.Context(), log, "bash", "-c", script)
	log.Close()
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = p.Stop() }()
	if _, err := bufio.NewReader(output).ReadString('\n'); err != nil {
		t.Fatal(err)
	}
	if r := p.Read(); r.CPU < 0.1 || r.PeakRSS == 0 {
		t.Errorf("got %+v, want 0.1 s or more, and some memory", r)
	}
}
