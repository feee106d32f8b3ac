package coverage

import (
	"encoding/binary"
	"errors"
)

// A page of the tracer's ring buffer, from the kernel's include/linux/ring_buffer.h:
//
//	page      time:8  length:8  event…    bit 31 of length: events before this page were overwritten
//	event     kind in the low 5 bits of 4 bytes, then 4·kind bytes of entry
//	entry     type:2  flags:2  pid:4  address:8  caller:8
const (
	pageHeader   = 16
	lengthMask   = 1<<30 - 1
	missedEvents = 1 << 31

	longEvent    = 0 // its length follows
	paddingEvent = 29
	timeExtend   = 30
	timeStamp    = 31

	functionEntry = 1
)

var errBadPage = errors.New("the function tracer gave a malformed page")

// AppendCalls appends the address of each function entered in a page from
// trace_pipe_raw. missed says that the tracer had no room for some before them.
func AppendCalls(calls []uint64, page []byte) (_ []uint64, missed bool, err error) {
	le := binary.LittleEndian
	if len(page) < pageHeader {
		return calls, false, errBadPage
	}
	length, events := le.Uint32(page[8:]), page[pageHeader:]
	if int(length&lengthMask) > len(events) {
		return calls, false, errBadPage
	}
	for events = events[:length&lengthMask]; len(events) >= 8; {
		header := le.Uint32(events)
		kind := int(header & 31)
		size := 4 + 4*kind
		switch {
		case header == paddingEvent: // with no time, it fills the page
			size = len(events)
		case kind == longEvent || kind == paddingEvent:
			size = 4 + int(le.Uint32(events[4:]))
		case kind == timeExtend || kind == timeStamp:
			size = 8
		case size >= 20 && size <= len(events) && le.Uint16(events[4:]) == functionEntry:
			calls = append(calls, le.Uint64(events[12:]))
		}
		if size > len(events) {
			return calls, false, errBadPage
		}
		events = events[size:]
	}
	return calls, length&missedEvents != 0, nil
}
