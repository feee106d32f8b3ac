package repro_test

import (
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/internal/report/repro"
	"github.com/powercut/powercut/verifier"
	"github.com/powercut/powercut/workload"
)

func wantAll(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
}

func TestEveryExampleCompiles(t *testing.T) {
	var lines []string
	for _, verb := range workload.Verbs() {
		if (workload.Op{Verb: verb}).Effect().WriteFlags == 0 { // the others have no shell
			lines = append(lines, verb.Example(string(verb))...)
		}
	}
	h := newHost(t)
	c := h.newCase(t, strings.Join(lines, "\n"), &verifier.Claim{Paths: []string{"."}})
	h.compile(t, c)
	test, _, err := repro.Xfstest(c)
	check(t, err)
	wantAll(t, string(test), "mknod $SCRATCH_MNT/mknod c 240 1\n", `MOUNT_OPTIONS="$MOUNT_OPTIONS -o nodev"`,
		"_require_renameat2 noreplace\n", "renameat2 -n $SCRATCH_MNT/noreplace $SCRATCH_MNT/noreplacex\n",
		"_require_renameat2 whiteout\n", "renameat2 -w $SCRATCH_MNT/whiteout $SCRATCH_MNT/whiteoutx\n")
}

func TestDeviceNodesNeedNodev(t *testing.T) {
	h := newHost(t)
	// The directory is missing, so no node is made even if the program runs.
	source := h.compile(t, h.newCase(t, "mknod missing/n b 240 1\nremount", &verifier.Claim{Paths: []string{"."}}))
	wantAll(t, source, ",nodev /dev/mapper/cut $MNT", `,nodev");`)

	dir := h.folder(t)
	var fs unix.Statfs_t
	check(t, unix.Statfs(dir, &fs))
	out, _ := h.run(nil, program, "run", dir)
	if refused := strings.Contains(out, "mount it with -o nodev"); refused != (fs.Flags&unix.ST_NODEV == 0) {
		t.Errorf("with the mount flags %#x, it prints %q", fs.Flags, out)
	}
}

func TestASocketIsMadeByC(t *testing.T) {
	h := newHost(t)
	c := h.newCase(t, "mknod s s", &verifier.Claim{Paths: []string{"s"}, Aspect: verifier.OfType,
		Values: []string{"special file"}})
	h.compile(t, c)
	dir, log, passed := h.xfstest(t, c)
	if got := listing(t, dir)["/s"]; !passed || !strings.HasPrefix(got, "Srw-r--r--") {
		t.Errorf("s is %q after:\n%s", got, log)
	}
}

// The program is only compiled, since a host may forbid io_uring. e2e compares what it does with the agent.
func TestWritesWithFlagsAreLeftToC(t *testing.T) {
	h := newHost(t)
	const text = "uringwrite a 0 1\nuringdwrite a 0 4k\naiowrite a 0 1\naiodwrite a 0 4k\natomicwrite a 0 8k"
	c := h.newCase(t, text, &verifier.Claim{Paths: []string{"."}})
	wantAll(t, h.compile(t, c), "(write_by_uring, fd, 0, 4096,", "(write_by_aio, fd, 0, 1,", "(write_atomic, fd, 0, 8192,")
	test, _, err := repro.Xfstest(c)
	check(t, err)
	wantAll(t, string(test), program+" run")
}
