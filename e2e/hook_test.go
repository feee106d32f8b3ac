package e2e

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// bootSector is a guest that powercut knows nothing of. Through the BIOS it copies itself
// to sector 8 and then to sector 16, with no flush, and resets the machine.
func bootSector() []byte {
	write := func(sector byte) []byte {
		return []byte{
			0xb8, 0x01, 0x03, // mov ax, 0x0301: write one sector
			0xbb, 0x00, 0x7c, // mov bx, 0x7c00
			0xb9, sector + 1, 0x00, // mov cx, cylinder 0 and the sector, counted from 1
			0xba, 0x80, 0x00, // mov dx, the first disk
			0xcd, 0x13, // int 0x13
		}
	}
	code := slices.Concat([]byte{0x31, 0xc0, 0x8e, 0xc0}, // xor ax, ax; mov es, ax
		write(8), write(16),
		[]byte{0xb0, 0xfe, 0xe6, 0x64, 0xeb, 0xfe}) // reset through the keyboard controller, and wait
	return slices.Concat(code, make([]byte, 510-len(code)), []byte{0x55, 0xaa})
}

func TestHookAndCheckAForeignGuest(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	image, log := filepath.Join(dir, "my disk.img"), filepath.Join(dir, "writes.log")
	disk := append(bootSector(), make([]byte, 8<<20-512)...)
	check(t, os.WriteFile(image, disk, 0o644))
	qemu := []string{"--", "qemu-system-x86_64", "-nodefaults", "-accel", "tcg", "-display", "none", "-no-reboot"}
	for _, attach := range [][]string{nil, {"-hda", image}, {"-drive", "file=" + image + ",format=raw,if=ide"}} {
		command(t, slices.Concat([]string{"hook", image, "--log", log}, qemu, attach)...).expect(t, 0)
		wantText(t, command(t, "states", log, "--base", image, "--out", "out").expect(t, 0).stdout.String(), "writes 2,", "3 in order")
	}
	wantText(t, command(t, slices.Concat([]string{"hook", image, "--log", image}, qemu)...).expect(t, 2).stderr.String(), "is the image")
	if !bytes.Equal([]byte(contents(t, image)), disk) {
		t.Error("the image has changed")
	}

	// The second sector must not be there without the first. The check also scribbles on its image.
	const inOrder = `has() { ! qemu-io -c "read -P 0 $1 512" "$POWERCUT_IMAGE"; }; ! has 8k || has 4k || exit 7; qemu-io -c 'write 4k 512' "$1"`
	c := command(t, "states", log, "--base", image, "--out", "out", "--lose", "1", "--check", inOrder, "--json").expect(t, 1)
	var sum struct {
		Checked int
		Failed  []string
	}
	if check(t, json.Unmarshal(c.stdout.Bytes(), &sum)); sum.Checked != 4 || !slices.Equal(sum.Failed, []string{"out/state-000003"}) {
		t.Errorf("got %+v", sum)
	}
	wantText(t, contents(t, filepath.Join(c.Dir, "out/states.jsonl")), `"check":"passed"`, `"check":"exit status 7"`)
	command(t, "states", log, "--base", image, "--out", "out", "--check", inOrder).expect(t, 0)
	wantText(t, command(t, "states", log, "--base", image, "--out", "out", "--check", "no-such-program").expect(t, 2).stderr.String(), "no crash at all", "not found")
}
