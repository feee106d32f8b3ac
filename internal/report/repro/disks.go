package repro

import (
	"fmt"
	"strings"

	"github.com/powercut/powercut/snapshots"
	"github.com/powercut/powercut/specs"
)

// This file spells the steps of the C file's first comment for each disk. Several disks are reached through links
// with the names that the guest had, since the spec's options use these and a superblock may store them.

func (h *header) severalDisks() bool { return h.Profile.DiskCount() > 1 }

// perDisk returns a text for each disk, with its number in place of "@". The only disk has no number.
func (h *header) perDisk(text string) (texts []string) {
	if !h.severalDisks() {
		return []string{strings.ReplaceAll(text, "@", "")}
	}
	for disk := range h.Profile.DiskCount() {
		texts = append(texts, strings.ReplaceAll(text, "@", fmt.Sprint(disk+1)))
	}
	return texts
}

func (h *header) setting() string {
	disks := "a disk $DEV"
	if h.severalDisks() {
		disks = "the disks " + strings.Join(h.perDisk("$DEV@"), ", ") + " of one size"
	}
	return "as root, in bash, in a virtual machine, with " + disks + " whose contents may be lost and an empty folder $MNT"
}

// links gives the guest's names to some devices, which are spelled as for perDisk.
func (h *header) links(devices string) []string {
	if !h.severalDisks() {
		return nil
	}
	return h.perDisk("ln -sfn " + devices + " /dev/disk@")
}

// device returns the name of a disk, counted from 1, or only if there are not several.
func (h *header) device(number int, only string) string {
	if h.severalDisks() {
		return specs.GuestDisk(number)
	}
	return only
}

// restore copies each disk from the folder's images.
func (h *header) restore(image string) (lines []string) {
	for disk := range h.Profile.DiskCount() {
		lines = append(lines, fmt.Sprintf("qemu-img convert -n -O raw %s %s", shellWord(snapshots.FileOf(image, disk)),
			h.device(disk+1, "$DEV")))
	}
	return lines
}

// replayTo gives each disk the state that it has at a mark of its log.
func (h *header) replayTo(mark string) []string {
	lines := h.restore("base.qcow2")
	for disk := range h.Profile.DiskCount() {
		lines = append(lines, fmt.Sprintf("replay-log --log %s --replay %s --end-mark %s",
			snapshots.FileOf("writes.log", disk), h.device(disk+1, "$DEV"), shellWord(mark)))
	}
	return lines
}

// format wipes first, since a mkfs may refuse the UUID that an earlier run left on the disk.
func (h *header) format() (lines []string) {
	if h.Image != "" {
		return h.restore(h.Image)
	}
	for disk := range h.Profile.DiskCount() {
		lines = append(lines, "wipefs -a -q "+h.device(disk+1, "$DEV"))
	}
	for _, mkfs := range h.Profile.Formatting() {
		lines = append(lines, commandLine(mkfs, h.device(1, "$DEV")))
	}
	return lines
}

// mount is that of a workload, which has all disks.
func (h *header) mount(device, options string) string {
	return h.mountAs(h.Profile.Layout.Whole(), h.device(1, device), options)
}

func (h *header) mountAs(layout specs.Layout, device, options string) string {
	if options = layout.WithOptions(h.withNodev(options)); options != "" {
		options = " -o " + shellWord(options)
	}
	line := fmt.Sprintf("mount -t %s%s %s $MNT", shellWord(h.Profile.Type), options, device)
	if len(layout.Scan) > 0 {
		line = each(layout.Scan, shellWord, " ") + "; " + line
	}
	return line
}
