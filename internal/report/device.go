package report

import (
	"fmt"
	"slices"

	"github.com/powercut/powercut/internal/engine"
	"github.com/powercut/powercut/internal/engine/record"
	"github.com/powercut/powercut/statex"
	"github.com/powercut/powercut/workload"
)

// This file words what the disk has done besides losing its cache: the requests that it failed, and its tears.

func failedRequest(f record.Failure, state statex.State) Request {
	kind := Write
	if f.Request.Kind == statex.Flush {
		kind = Flush
	}
	return Request{Position: f.Position - 1, Kind: kind, Sector: f.Request.Offset / statex.SectorSize,
		Length: f.Request.Length, FUA: f.Request.FUA, Fate: Failed, Disk: diskNumber(f.Request, state)}
}

// withFailures adds to the requests of a log those that have failed before a cut. They
// are no entries of the log, so each has the position of the entry that it follows.
func withFailures(requests []Request, recording *record.Recording, state statex.State) []Request {
	for _, f := range recording.FailedBefore(state.Position()) {
		requests = append(requests, failedRequest(f, state))
	}
	slices.SortStableFunc(requests, func(a, b Request) int { return a.Position - b.Position })
	return requests
}

// deviceRows describes the requests that have failed before a state, and the blocks that are torn inside in it.
func deviceRows(r *engine.Result, state statex.State) (rows []row) {
	for _, f := range r.Recording.FailedBefore(state.Position()) {
		rows = append(rows, row{"failed", failure(r, f, state)})
	}
	if torn := state.TornBlocks(); len(torn) > 0 {
		offset, size := torn[0]*statex.BlockSize, state.Disk(0).Size() // all disks have one size
		disk := diskNumber(statex.Entry{Disk: int(offset / size)}, state)
		rows = append(rows, row{"tear", fmt.Sprintf("inside %s of 4 KiB, the first at sector %d%s",
			Plural(len(torn), "block"), offset%size/statex.SectorSize, OfDisk(disk))})
	}
	return rows
}

func failure(r *engine.Result, f record.Failure, state statex.State) string {
	request, at := failedRequest(f, state), r.Recording.MomentAt(f.Position)
	text, when := "a "+string(request.Kind), "after"
	if request.Kind == Write {
		text += fmt.Sprintf(" (%d bytes at sector %d%s)", request.Length, request.Sector, OfDisk(request.Disk))
	} else {
		text += OfDisk(request.Disk)
	}
	if at.Started > at.Done {
		when = "during"
	}
	return fmt.Sprintf("%s got EIO %s %s", text, when, line(r, at.Started-1))
}

// failureNotes says what has come of a workload's fail lines.
func failureNotes(r *engine.Result) (notes []string) {
	if r.Recording == nil || r.Space == nil || !r.Workload.Has(workload.Fail) {
		return nil
	}
	for _, f := range r.Recording.Failures {
		notes = append(notes, failure(r, f, r.Space.InOrder(0)))
	}
	if len(notes) == 0 {
		notes = append(notes, "no request failed, since the disk got fewer than the fail line counts")
	}
	if n := r.Recording.NotRun; n > 0 {
		notes = append(notes, Plural(n, "operation")+" not run: the tree is not known after "+
			line(r, len(r.Recording.Spans)-n-1))
	}
	return notes
}

// UnitName names the parts in which a write lands or is lost, given their size in bytes.
func UnitName(bytes int64) string {
	if bytes == statex.SectorSize {
		return "sector"
	}
	return "block"
}

// modelRows describes how the flags have changed what a power failure can leave.
func modelRows(flags Recipe) (rows []row) {
	if flags.Tear == statex.SectorSize {
		rows = append(rows, row{"disk", "a write can be torn between any two sectors of 512 bytes"})
	}
	discards := map[statex.Discards]string{
		statex.DiscardsZero: "a discard writes zeros",
		statex.DiscardsKeep: "a discard leaves the old contents",
	}
	return append(rows, row{"disk", discards[flags.Discard]})
}
