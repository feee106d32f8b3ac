package e2e

import (
	"bufio"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

const (
	storedTitle   = "data that was made durable is lost"
	storedFinding = "findings/001-lost-data-2ops"
)

// storedCampaign unpacks, for every user to read, a campaign on ext4 with barrier=0 that the first release has stored.
func storedCampaign(t *testing.T) string {
	t.Helper()
	root := t.TempDir()
	check(t, os.Chmod(filepath.Dir(root), 0o755))
	check(t, exec.Command("tar", "-xzf", "../internal/campaign/testdata/version1.tar.gz", "-C", root).Run())
	return filepath.Join(root, "night")
}

func TestStoredCampaignOpensInAFolderThatCannotBeWritten(t *testing.T) {
	t.Parallel()
	dir := storedCampaign(t)
	check(t, os.Chmod(dir, 0o555))
	t.Cleanup(func() { check(t, os.Chmod(dir, 0o755)) })
	asReader := func(args ...string) *invocation {
		c := command(t, args...)
		c.Dir = dir
		if os.Geteuid() == 0 {
			const nobody = 65534
			c.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		}
		return c
	}
	wantText(t, asReader("status", dir).expect(t, 1).stdout.String(), "#1 bug (lost-data): "+storedTitle,
		storedFinding)

	server := asReader("serve", dir, "--listen", "127.0.0.1:0")
	server.Stdout = nil
	out, err := server.StdoutPipe()
	check(t, err)
	check(t, server.Start())
	site, err := bufio.NewReader(out).ReadString('\n')
	check(t, err)
	for _, path := range []string{"", "findings/1"} {
		response, err := http.Get(strings.TrimSpace(site) + path)
		check(t, err)
		page, err := io.ReadAll(response.Body)
		check(t, err)
		check(t, response.Body.Close())
		if wantText(t, string(page), storedTitle); response.StatusCode != http.StatusOK {
			t.Errorf("/%s gives %s", path, response.Status)
		}
	}
	check(t, server.Process.Signal(os.Interrupt))
	server.expect(t, 0)
}

func TestStoredCampaignsFindingReplays(t *testing.T) {
	t.Parallel()
	replay := command(t, "replay", filepath.Join(storedCampaign(t), storedFinding), "--jobs", "1")
	wantText(t, replay.expect(t, 1).stdout.String(), storedTitle)
}

// Without its database the campaign is bound to no kernel, so this holds whichever the default is.
func TestStoredCampaignsFindingIsTakenUpAndChecked(t *testing.T) {
	t.Parallel()
	dir := storedCampaign(t)
	check(t, os.Remove(filepath.Join(dir, "campaign.db")))
	fuzz := command(t, "fuzz", "--fs", "ext4", "--mount-opts", "barrier=0", "--dir", dir, "--jobs", "1", "--confirm",
		"1")
	check(t, fuzz.Start())
	s := await(t, dir, func(s status) bool { return len(s.Findings) > 0 && !s.Findings[0].Unchecked })
	check(t, fuzz.Process.Signal(os.Interrupt))
	wantText(t, fuzz.expect(t, 1).stderr.String(), "did not know 1 finding")
	if g := s.Findings[0]; g.Title != storedTitle || g.Dir != filepath.Join(dir, storedFinding) || g.Shown == 0 ||
		g.Recordings < g.Shown {
		t.Errorf("got %+v", g)
	}
	_, err := os.Stat(filepath.Join(dir, storedFinding, "crash.qcow2"))
	check(t, err)
}
