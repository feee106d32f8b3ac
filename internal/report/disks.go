package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/powercut/powercut/qemuhook"
	"github.com/powercut/powercut/snapshots"
	"github.com/powercut/powercut/specs"
	"github.com/powercut/powercut/statex"
)

// Disk is one of several that a file system lies on.
type Disk struct {
	Number int    `json:"number"` // from 1
	Role   string `json:"role"`
	// Missing says that the recovery had to do without it.
	Missing bool `json:"missing,omitempty"`
}

// disksOf is empty for one disk.
func disksOf(layout specs.Layout) (disks []Disk) {
	for i, role := range layout.Roles {
		disks = append(disks, Disk{i + 1, role, layout.Missing == i+1})
	}
	return disks
}

// diskNumber returns that of an entry's disk, from 1, or 0 if the state has only one.
func diskNumber(e statex.Entry, state statex.State) int {
	if state.Disks() == 1 {
		return 0
	}
	return e.Disk + 1
}

// OfDisk spells " of disk N", to follow a sector. It is empty for the number 0.
func OfDisk(number int) string {
	if number == 0 {
		return ""
	}
	return fmt.Sprint(" of disk ", number)
}

// writeLogs gives each disk a log with its own requests and all marks, since the format knows only one disk.
func writeLogs(dir string, log []statex.Entry, disks int) error {
	for disk := range disks {
		own := slices.DeleteFunc(slices.Clone(log), func(e statex.Entry) bool {
			return e.Kind != statex.Mark && e.Disk != disk
		})
		for i := range own {
			own[i].Disk = 0
		}
		write := func(w io.Writer) error { return qemuhook.WriteLog(w, own) }
		if err := writeFile(dir, snapshots.FileOf(logFile, disk), write); err != nil {
			return err
		}
	}
	return nil
}

// diskRows describes each of several disks.
func diskRows(disks []Disk) (rows []row) {
	for _, d := range disks {
		text := fmt.Sprintf("%d, %s: %s", d.Number, specs.GuestDisk(d.Number), d.Role)
		if d.Missing {
			text += "; missing after the power failure"
		}
		rows = append(rows, row{"disks", text})
	}
	if len(disks) > 0 {
		rows = append(rows, row{"disks", "each has a cache of its own"})
	}
	return rows
}

// furtherFiles says which files the disks after the first have, beside those of some rows.
func furtherFiles(disks []Disk, first []row) (rows []row) {
	for disk := 1; disk < len(disks); disk++ {
		var names []string
		for _, r := range first {
			if !strings.HasPrefix(r.text, "none") {
				names = append(names, snapshots.FileOf(r.label, disk))
			}
		}
		rows = append(rows, row{fmt.Sprint("disk ", disk+1), "likewise in " + strings.Join(slices.Compact(names), ", ")})
	}
	return rows
}
