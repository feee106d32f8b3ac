package main

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/verifier"
)

const (
	dataDisk, logDisk = "/dev/vda", "/dev/vdb"
	// The file system is always on this device, so a driver that remembers its disks never sees a second copy.
	deviceName = "test"
	device     = "/dev/mapper/" + deviceName
	mountPoint = "/mnt"
)

// A loop takes the steps of generic/482 in the guest, with the mkfs and the checker of a spec.
type loop struct {
	profile *specs.Profile
	kmsg    int
}

// round is one run of the test: it logs fsstress's writes, and checks the disk as it was at each write with FUA.
func (l loop) round(seed int) error {
	if err := l.record(seed); err != nil {
		return err
	}
	emit(event{Kind: recorded, Seed: seed, Failures: l.kernelFailures()})
	if err := l.mapDevice("linear " + dataDisk + " 0"); err != nil {
		return err
	}
	entry, found, err := findEntry("--end-mark", "mkfs")
	if err != nil || !found {
		return errors.Join(errors.New("the log has no mark after mkfs"), err)
	}
	for {
		if err := l.wipe(); err != nil {
			return err
		}
		entry, found, err = findEntry("--next-fua", "--start-entry", strconv.Itoa(entry+1))
		if err != nil {
			return err
		}
		if !found {
			return succeed(nil, []string{"dmsetup", "remove", deviceName})
		}
		failures, err := l.check(entry)
		if err != nil {
			return err
		}
		emit(event{Kind: checked, Seed: seed, Entry: entry, Failures: append(failures, l.kernelFailures()...)})
	}
}

// record formats the disk and runs fsstress on it, as the test does on a machine with one CPU.
func (l loop) record(seed int) error {
	if err := l.mapDevice("log-writes " + dataDisk + " " + logDisk); err != nil {
		return err
	}
	mkfs := specs.Fill(l.profile.Mkfs.Args, device, mountPoint, "")
	mark := []string{"dmsetup", "message", deviceName, "0", "mark", "mkfs"}
	if err := succeed(l.profile.Mkfs.Env, mkfs, mark); err != nil {
		return err
	}
	if err := unix.Mount(device, mountPoint, l.profile.Type, 0, l.profile.MountOptions); err != nil {
		return fmt.Errorf("mounting the new file system: %w", err)
	}
	fsstress := []string{"fsstress", "-w", "-d", mountPoint, "-n", "512", "-p", "1", "-s", strconv.Itoa(seed)}
	if err := succeed(nil, fsstress); err != nil {
		return err
	}
	if err := unix.Unmount(mountPoint, 0); err != nil {
		return fmt.Errorf("unmounting after fsstress: %w", err)
	}
	return succeed(nil, []string{"dmsetup", "remove", deviceName})
}

func (l loop) mapDevice(target string) error {
	table := fmt.Sprintf("0 %d %s", l.profile.DiskSize/512, target)
	return succeed(nil, []string{"dmsetup", "create", deviceName, "--table", table})
}

// wipe zeroes the disk, so that nothing of a later state is left when the log is replayed from its start.
// The test has a thin volume for that, which costs more.
func (l loop) wipe() error {
	disk, err := os.OpenFile(device, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer disk.Close()
	err = unix.Fallocate(int(disk.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, 0, l.profile.DiskSize)
	return os.NewSyscallError("fallocate", err)
}

// findEntry returns the number of the log's first entry that fits some options of replay-log.
func findEntry(options ...string) (entry int, found bool, err error) {
	output, exit, err := execute(nil, append([]string{"replay-log", "--find", "--log", logDisk}, options...)...)
	if err != nil || strings.Contains(output, "Couldn't find entry") {
		return 0, false, err
	}
	if _, err := fmt.Sscanf(output, "%d@", &entry); err != nil {
		return 0, false, fmt.Errorf("replay-log %q exits with %d: %s", options, exit, output)
	}
	return entry, true, nil
}

// check replays the log up to an entry, mounts and unmounts the result, and runs the checker.
func (l loop) check(entry int) (failures []string, err error) {
	replay := []string{"replay-log", "--log", logDisk, "--replay", device, "--limit", strconv.Itoa(entry + 1)}
	if err := succeed(nil, replay); err != nil {
		return nil, err
	}
	if err := unix.Mount(device, mountPoint, l.profile.Type, 0, l.profile.RecoverOptions); err != nil {
		return []string{"mount fails: " + err.Error()}, nil
	}
	if err := unix.Unmount(mountPoint, 0); err != nil {
		return nil, fmt.Errorf("unmounting a state: %w", err)
	}
	checker := l.profile.Check
	output, exit, err := execute(checker.Env, specs.Fill(checker.Args, device, mountPoint, "")...)
	if err != nil {
		return nil, err
	}
	finding, damaged, err := verifier.ReadChecker(checker, exit, output)
	if damaged {
		failures = []string{finding.Title()}
	}
	return failures, err
}

func (l loop) kernelFailures() (titles []string) {
	for _, finding := range verifier.KernelReports(readKernelLog(l.kmsg), l.profile) {
		titles = append(titles, finding.Title())
	}
	return titles
}
