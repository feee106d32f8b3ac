package qemuhook

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/powercut/powercut/statex"
)

func loggedWrite(offset int64, length int, fill byte) statex.Entry {
	return statex.Entry{Kind: statex.Write, Offset: offset, Length: int64(length),
		Data: bytes.Repeat([]byte{fill}, length)}
}

func outline(entries []statex.Entry) string {
	var b strings.Builder
	for _, e := range entries {
		fmt.Fprintf(&b, "\n\tkind %d at %d+%d fua=%t %q %.4x", e.Kind, e.Offset, e.Length, e.FUA, e.Label, e.Data)
	}
	return b.String()
}

func wantEntries(t rapid.TB, got, want []statex.Entry) {
	t.Helper()
	if len(got)+len(want) > 0 && !reflect.DeepEqual(got, want) {
		t.Fatalf("got%s\nwant%s", outline(got), outline(want))
	}
}

// logByQEMU runs qemu-io's commands through a blklogwrites node and returns the log.
func logByQEMU(t *testing.T, sector int, commands ...string) []byte {
	t.Helper()
	if testing.Short() {
		t.Skip("needs qemu-io")
	}
	dir := t.TempDir()
	for name, size := range map[string]int{"disk": 1 << 20, "log": 0} {
		if err := os.WriteFile(filepath.Join(dir, name), make([]byte, size), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	args := []string{"--cache=writeback", "--discard=unmap", "--image-opts", fmt.Sprintf(
		"driver=blklogwrites,file.driver=file,file.filename=disk,log.driver=file,log.filename=log,log-sector-size=%d",
		sector)}
	for _, c := range commands {
		args = append(args, "-c", c)
	}
	cmd := exec.CommandContext(t.Context(), "qemu-io", args...)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("qemu-io: %v\n%s", err, out)
	}
	raw, err := os.ReadFile(filepath.Join(dir, "log"))
	if err != nil {
		t.Fatal(err)
	}
	return raw
}

func TestParseLogOfQEMU(t *testing.T) {
	for _, sector := range []int{512, 4096} {
		t.Run(fmt.Sprint(sector), func(t *testing.T) {
			got, err := ParseLog(logByQEMU(t, sector,
				"write -P 1 8k 12k", "flush", "discard 64k 128k", "write -z 16k 8k", "write -P 2 1020k 4k"))
			if err != nil {
				t.Fatal(err)
			}
			wantEntries(t, got, []statex.Entry{
				loggedWrite(8<<10, 12<<10, 1),
				{Kind: statex.Flush},
				{Kind: statex.Discard, Offset: 64 << 10, Length: 128 << 10},
				loggedWrite(16<<10, 8<<10, 0),
				loggedWrite(1020<<10, 4<<10, 2),
				{Kind: statex.Flush}, // on closing
			})
		})
	}
}

// kernelStyleLog has what only the kernel's target writes, laid out without WriteLog's help.
func kernelStyleLog(sector int) []byte {
	var raw []byte
	add := func(label string, numbers ...uint64) {
		start := len(raw)
		for _, n := range numbers {
			raw = binary.LittleEndian.AppendUint64(raw, n)
		}
		raw = append(raw, label...)
		raw = append(raw, make([]byte, start+sector-len(raw))...)
	}
	data := func(sectors int, fill byte) { raw = append(raw, bytes.Repeat([]byte{fill}, sectors*sector)...) }
	add("", 0x6a736677736872, 1, 5, uint64(sector))
	add("mkfs", 0, 0, 8, 4)
	add("", 3, 2, 16, 0) // metadata
	data(2, 1)
	add("", 7, 1, 1|2|16, 0) // flush, FUA, metadata
	data(1, 2)
	add("", 10, 1000, 4, 0) // discard
	add("", 1<<63, 0, 1, 0) // flush
	data(3, 0xee)           // stale
	return raw
}

func TestParseLogOfKernel(t *testing.T) {
	for _, sector := range []int{512, 4096} {
		raw, unit := kernelStyleLog(sector), int64(sector)
		got, err := ParseLog(raw)
		if err != nil {
			t.Fatal(err)
		}
		commit := loggedWrite(7*unit, sector, 2)
		commit.FUA = true
		wantEntries(t, got, []statex.Entry{
			{Kind: statex.Mark, Label: "mkfs"},
			loggedWrite(3*unit, 2*sector, 1),
			{Kind: statex.Flush},
			commit,
			{Kind: statex.Discard, Offset: 10 * unit, Length: 1000 * unit},
			{Kind: statex.Flush},
		})
		if &got[1].Data[0] != &raw[3*sector] {
			t.Error("Data is a copy")
		}
	}
}

func TestParseLogNamesTheDamage(t *testing.T) {
	set := func(at int, value uint64) []byte {
		raw := kernelStyleLog(512)
		binary.LittleEndian.PutUint64(raw[at:], value)
		return raw
	}
	for _, c := range []struct {
		raw  []byte
		want string
	}{
		{nil, "cut off"},
		{kernelStyleLog(512)[:100], "the superblock has 100 of its 512 bytes"},
		{kernelStyleLog(512)[:1030], "entry 1 of 5, at byte 1024: the log is cut off: the header"},
		{kernelStyleLog(512)[:2000], "entry 1 of 5, at byte 1024: the log is cut off: the write has 464 of its 1024"},
		{set(0, 0), "superblock is blank"},
		{set(0, 7), "not a dm-log-writes log"},
		{set(8, 2), "version 2"},
		{set(16, 1<<62), "entry 5 of 4611686018427387904, at byte 4608: the log is damaged: unknown flags"},
		{set(24, 513), "sector size 513"},
		{set(512+16, 0), "entry 0 of 5, at byte 512: the log is damaged: the entry is blank"},
		{set(512+8, 1), "a mark has"},
		{set(512+24, 481), "overruns"},
		{set(1024, 1<<60), "beyond any disk"},
		{set(1024+8, 1<<55), "beyond any disk"},
	} {
		if _, err := ParseLog(c.raw); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
}

func TestLogRoundTrip(t *testing.T) {
	entry := rapid.Custom(func(t *rapid.T) statex.Entry {
		offset := 512 * rapid.Int64Range(0, 1<<40).Draw(t, "sector")
		length := 512 * rapid.IntRange(1, 20).Draw(t, "sectors")
		switch kind := statex.EntryKind(rapid.IntRange(0, 3).Draw(t, "kind")); kind {
		case statex.Write:
			e := loggedWrite(offset, length, rapid.Byte().Draw(t, "fill"))
			e.FUA = rapid.Bool().Draw(t, "fua")
			return e
		case statex.Discard:
			return statex.Entry{Kind: kind, Offset: offset, Length: int64(length)}
		case statex.Mark:
			return statex.Entry{Kind: kind, Label: rapid.StringMatching(`[^\x00]{0,100}`).Draw(t, "label")}
		default:
			return statex.Entry{Kind: kind}
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOf(entry).Draw(t, "entries")
		wantEntries(t, throughLog(t, want), want)
	})
}

func throughLog(t rapid.TB, entries []statex.Entry) []statex.Entry {
	t.Helper()
	var log bytes.Buffer
	if err := WriteLog(&log, entries); err != nil {
		t.Fatal(err)
	}
	got, err := ParseLog(log.Bytes())
	if err != nil {
		t.Fatal(err)
	}
	return got
}

func TestWriteLogMatchesQEMU(t *testing.T) {
	want := logByQEMU(t, 512, "write -P 1 512 1k", "flush", "discard 64k 64k", "write -P 2 0 4k")
	entries, err := ParseLog(want)
	if err != nil {
		t.Fatal(err)
	}
	var got bytes.Buffer
	if err := WriteLog(&got, entries); err != nil || !bytes.Equal(got.Bytes(), want) {
		t.Errorf("WriteLog's %d bytes differ from QEMU's %d; error %v", got.Len(), len(want), err)
	}
}

func TestWriteLogCutsLongLabelsBetweenCharacters(t *testing.T) {
	got := throughLog(t, []statex.Entry{{Kind: statex.Mark, Label: strings.Repeat("é", 300)}})
	wantEntries(t, got, []statex.Entry{{Kind: statex.Mark, Label: strings.Repeat("é", 239)}})
}

func TestWriteLogRefusesWhatTheFormatCannotHold(t *testing.T) {
	for _, e := range []statex.Entry{
		{Kind: statex.Flush, Disk: 1},
		loggedWrite(1, 512, 1), loggedWrite(0, 100, 1), loggedWrite(0, 0, 1), loggedWrite(-512, 512, 1),
		{Kind: statex.Write, Length: 512}, {Kind: 9},
	} {
		err := WriteLog(new(bytes.Buffer), []statex.Entry{{Kind: statex.Flush}, e})
		if err == nil || !strings.HasPrefix(err.Error(), "entry 1:") {
			t.Errorf("got %v for%s", err, outline([]statex.Entry{e}))
		}
	}
}

func FuzzParseLog(f *testing.F) {
	f.Add(kernelStyleLog(64))
	f.Add(kernelStyleLog(512))
	f.Fuzz(func(t *testing.T, raw []byte) {
		counted, _ := ParseLog(raw) // most inputs are no log
		for _, e := range counted {
			if e.Offset < 0 || e.Length < 0 || e.Offset+e.Length < 0 ||
				e.Kind == statex.Write && e.Length != int64(len(e.Data)) {
				t.Fatalf("impossible entry%s", outline([]statex.Entry{e}))
			}
		}
	})
}
