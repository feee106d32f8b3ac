// Package meter runs a program and measures the CPU time of its whole process tree.
package meter

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"time"
)

const (
	ticksASecond = 100 // USER_HZ, the unit of the times in /proc
	// stopTime is how long a program has to end after an interrupt, before it is killed.
	stopTime = 20 * time.Second
)

// Reading is what a process tree has used so far. Times are in seconds.
type Reading struct {
	CPU  float64 `json:"cpu"`
	Wall float64 `json:"wall"`
	// RSS and PeakRSS are in bytes, and of the first process alone.
	RSS     int64 `json:"rss"`
	PeakRSS int64 `json:"peak_rss"`
}

// Charge returns the core-seconds that a reading counts for. A hung guest uses no CPU, so that is
// never less than the wall time divided by stretch.
func (r Reading) Charge(stretch float64) float64 { return max(r.CPU, r.Wall/stretch) }

// Process is a program that has been started.
type Process struct {
	pid       int
	began     time.Time
	interrupt context.CancelFunc
	ended     chan struct{}
	err       error // set before ended is closed
	last      Reading
}

// Start runs a command, with all its output going to log. The caller calls Stop.
func Start(ctx context.Context, log io.Writer, name string, args ...string) (*Process, error) {
	ctx, cancel := context.WithCancel(ctx)
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Stdout, cmd.Stderr = log, log
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = stopTime
	if err := cmd.Start(); err != nil {
		cancel()
		return nil, err
	}
	p := &Process{pid: cmd.Process.Pid, began: time.Now(), interrupt: cancel, ended: make(chan struct{})}
	go func() {
		p.err = cmd.Wait()
		close(p.ended)
	}()
	return p, nil
}

// Ended is closed once the program has ended.
func (p *Process) Ended() <-chan struct{} { return p.ended }

// Stop interrupts the program if it still runs, waits for it, and returns how it ended.
func (p *Process) Stop() error {
	p.interrupt()
	<-p.ended
	return p.err
}

// Read measures the tree. Once the program has ended, the CPU time stays that of the last reading.
func (p *Process) Read() Reading {
	p.last.Wall = time.Since(p.began).Seconds()
	// A child that is reaped during the walk is missed once, so the time could seem to go back.
	p.last.CPU = max(p.last.CPU, TreeCPU(p.pid))
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.pid)) // empty once it has ended
	p.last.RSS = memoryField(string(status), "VmRSS")
	p.last.PeakRSS = max(p.last.PeakRSS, p.last.RSS, memoryField(string(status), "VmHWM"))
	return p.last
}

// TreeCPU returns the seconds of CPU time that a process and its descendants have used, be they live or reaped.
func TreeCPU(pid int) float64 {
	return float64(treeTicks(pid, childrenByParent(), readStat)) / ticksASecond
}

// A stat is a process's parent, and the ticks that it and the children which it has reaped have used.
type stat struct {
	parent int
	ticks  int64
}

// treeTicks reads each parent before its children, so a child that is reaped meanwhile is never counted twice.
func treeTicks(pid int, children map[int][]int, read func(pid int) stat) int64 {
	ticks := read(pid).ticks
	for _, child := range children[pid] {
		ticks += treeTicks(child, children, read)
	}
	return ticks
}

func childrenByParent() map[int][]int {
	children := map[int][]int{}
	entries, _ := os.ReadDir("/proc") // without it, only the wall time is charged, and the results show that
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			parent := readStat(pid).parent
			children[parent] = append(children[parent], pid)
		}
	}
	return children
}

// readStat returns the zero stat for a process that is gone.
func readStat(pid int) stat {
	text, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	return parseStat(string(text))
}

// parseStat reads the line that proc_pid_stat(5) describes. The program's name may hold spaces and brackets.
func parseStat(line string) (s stat) {
	const ppid, utime, cstime = 1, 11, 14 // counted from the field after the name
	fields := strings.Fields(line[strings.LastIndexByte(line, ')')+1:])
	if len(fields) <= cstime {
		return s
	}
	s.parent, _ = strconv.Atoi(fields[ppid])
	for _, field := range fields[utime : cstime+1] {
		ticks, _ := strconv.ParseInt(field, 10, 64)
		s.ticks += ticks
	}
	return s
}

// memoryField returns a size of /proc/PID/status in bytes, or 0 if it is not there.
func memoryField(status, name string) int64 {
	_, rest, _ := strings.Cut(status, "\n"+name+":")
	var kib int64
	_, _ = fmt.Sscan(rest, &kib)
	return kib << 10
}
