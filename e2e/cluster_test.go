package e2e

import (
	"fmt"
	"maps"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

// natsServer returns the URL of a real server, and a function that kills it and starts it again.
func natsServer(t *testing.T) (url string, restart func()) {
	t.Helper()
	// The server is a dependency anyway. Debian's package would start a service on the tester's machine.
	program := os.Getenv("POWERCUT_NATS_SERVER")
	if program == "" {
		program = filepath.Join(t.TempDir(), "nats-server")
		out, err := exec.Command("go", "build", "-ldflags=-s -w", "-o", program, "github.com/nats-io/nats-server/v2").CombinedOutput()
		if err != nil {
			t.Fatalf("building nats-server: %v\n%s", err, out)
		}
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	address := listener.Addr().(*net.TCPAddr)
	check(t, listener.Close())
	dir := t.TempDir()
	var server *exec.Cmd
	stop := func() {
		_ = server.Process.Kill() // fails only if it has ended
		_ = server.Wait()
	}
	start := func() {
		server = exec.Command(program, "-js", "-sd", dir, "-a", "127.0.0.1", "-p", fmt.Sprint(address.Port), "--user", "u", "--pass", "p")
		check(t, server.Start())
		for deadline := time.Now().Add(time.Minute); time.Now().Before(deadline); time.Sleep(50 * time.Millisecond) {
			if conn, err := net.Dial("tcp", address.String()); err == nil {
				conn.Close()
				return
			}
		}
		t.Fatal("nats-server does not listen")
	}
	start()
	t.Cleanup(stop)
	return fmt.Sprint("nats://u:p@", address), func() { stop(); start() }
}

// judged maps each workload to what is the same in every run of it.
func judged(t *testing.T, verdicts []verdict) map[string]string {
	t.Helper()
	all := map[string]string{}
	for _, v := range verdicts {
		if _, twice := all[v.Workload]; twice {
			t.Errorf("%s has two verdicts", v.Workload)
		}
		var titles []string
		for _, f := range v.Findings {
			titles = append(titles, f.Title)
		}
		all[v.Workload] = fmt.Sprint(v.Exhaustive, v.Skipped, v.Error, titles)
	}
	return all
}

func TestAceOnTwoWorkersOutlastsAKillAndARestart(t *testing.T) {
	t.Parallel()
	ace := []string{"ace", "--fs", "btrfs", "--seq", "1", "--shard", "2/11", "--json"}
	local := judged(t, command(t, append(ace, "--jobs", "1")...).expect(t, 0).verdicts(t))

	url, restart := natsServer(t)
	dir := t.TempDir()
	coordinator := command(t, append(ace, "--jobs", "0", "--nats", url, "--dir", dir)...)
	check(t, coordinator.Start())
	var workers []*invocation
	cache := t.TempDir() // with no kernel in it
	for range 2 {
		w := command(t, "worker", "--nats", url, "--jobs", "1")
		w.Env = append(os.Environ(), "POWERCUT_CACHE="+cache)
		check(t, w.Start())
		workers = append(workers, w)
	}
	busy := await(t, dir, func(s status) bool {
		return len(s.Workers) == 2 && s.Workers[0].Done > 0 && s.Workers[1].Done > 0
	})
	check(t, workers[0].Process.Kill())
	workers[0].expect(t, -1)
	if s := await(t, dir, func(s status) bool { return s.Done > busy.Done+2 }); s.Done == len(local) {
		t.Fatal("the shard is too small to restart the server on the way")
	}
	restart()

	if spread := judged(t, coordinator.expect(t, 0).verdicts(t)); !maps.Equal(spread, local) || len(local) != 30 {
		t.Errorf("on workers: %q\nhere: %q", spread, local)
	}
	if s := await(t, dir, anyStatus); s.Done != len(local) || s.Workloads+s.Repeats != len(local) {
		t.Errorf("got %+v", s)
	}
	check(t, workers[1].Process.Signal(os.Interrupt))
	workers[1].expect(t, 0)
}

func TestAFindingComesBackThroughTheEmbeddedServer(t *testing.T) {
	t.Parallel()
	out := t.TempDir()
	all := command(t, "ace", "--fs", "ext4", "--mount-opts", "barrier=0", "--seq", "1", "--ops", "mkdir", "--persist", "sync", "--budget", "3", "--confirm", "0",
		"--listen", "0", "--jobs", "1", "--out", out, "--json").expect(t, 1).verdicts(t)
	i := slices.IndexFunc(all, func(v verdict) bool { return len(v.Findings) > 0 })
	if dir := all[i].Findings[0].Dir; filepath.Dir(dir) != out {
		t.Errorf("the finding is in %s", dir)
	}
	command(t, "replay", all[i].Findings[0].Dir, "--jobs", "1").expect(t, 1)
}
