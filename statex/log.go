package statex

// EntryKind says what the disk was asked to do.
type EntryKind uint8

// The kinds of log entry.
const (
	Write   EntryKind = iota // store Data at Offset
	Discard                  // Length bytes at Offset may read as zeros from now on
	Flush                    // every earlier write is on stable storage
	Mark                     // not a request: a label for this position
)

// Entry is one item of a write log, in the order in which the disk completed them.
type Entry struct {
	Kind   EntryKind
	Offset int64
	Length int64 // len(Data) for a Write
	Data   []byte
	FUA    bool   // this Write alone was on stable storage when it completed
	Label  string // of a Mark
}
