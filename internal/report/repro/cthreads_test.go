package repro_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/powercut/powercut/internal/report/repro"
	"github.com/powercut/powercut/verifier"
)

func TestThreadsRunInC(t *testing.T) {
	h := newHost(t)
	const text = "open @f a\nhold flush\n& append @f 2 1\n& fsync @f\nappend a 1 1\nwait\n& write b 0 1 2"
	c := h.newCase(t, text, &verifier.Claim{Paths: []string{"a"}})
	wantAll(t, h.compile(t, c, "-pthread"), "start_thread(line3);", "-pthread -o repro", "dm-delay")
	dir := h.folder(t)
	h.must(t, program, "run", dir)
	if got := listing(t, dir); !strings.Contains(got["/a"], "data 010101,") || !strings.Contains(got["/b"], "data 02,") {
		t.Errorf("it leaves %v", got)
	}
	if _, _, err := repro.Xfstest(c); !errors.Is(err, repro.ErrNotPossible) {
		t.Errorf("a test for xfstests with a hold gives %v", err)
	}
}
