package kernel

import (
	"bytes"
	"context"
	"debug/elf"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"

	"github.com/powercut/powercut/internal/host/cache"
)

// Offsets in a bzImage, from the kernel's Documentation/arch/x86/boot.rst.
const (
	setupSectorsAt  = 0x1f1
	magicAt         = 0x202
	versionAt       = 0x20e // where the version text is, less one sector
	loadFlagsAt     = 0x236 // bit 0: a 64-bit kernel
	payloadOffsetAt = 0x248 // from the end of the setup code
	payloadLengthAt = 0x24c
	headerEnd       = 0x250
	sector          = 512
	maxSetup        = 257 * sector
)

const (
	vmlinuxKind = "vmlinux"
	keptImages  = 8
)

var releaseText = regexp.MustCompile(`^\d+\.\d+[^\s\x00/]*`)

// header is what powercut needs of a bzImage's setup code.
type header struct {
	release                  string
	payloadStart, payloadEnd int64 // the compressed vmlinux
}

func readHeader(path string) (header, error) {
	f, err := os.Open(path)
	if err != nil {
		return header{}, unreadable(err)
	}
	defer f.Close()
	info, err := f.Stat()
	if err != nil {
		return header{}, unreadable(err)
	}
	setup := make([]byte, min(info.Size(), maxSetup))
	if _, err := io.ReadFull(f, setup); err != nil {
		return header{}, unreadable(err)
	}
	if len(setup) < headerEnd || !bytes.HasPrefix(setup[magicAt:], []byte("HdrS")) {
		return header{}, notAKernel(path)
	}
	le := binary.LittleEndian
	version := setup[min(int(le.Uint16(setup[versionAt:]))+sector, len(setup)):]
	h := header{release: string(releaseText.Find(version))}
	h.payloadStart = (int64(setup[setupSectorsAt])+1)*sector + int64(le.Uint32(setup[payloadOffsetAt:]))
	h.payloadEnd = h.payloadStart + int64(le.Uint32(setup[payloadLengthAt:]))
	switch {
	case h.payloadEnd > info.Size():
		return header{}, fmt.Errorf("%w: %s is cut off: it has %d bytes of at least %d",
			ErrBadKernel, path, info.Size(), h.payloadEnd)
	case h.release == "":
		return header{}, notAKernel(path)
	case setup[loadFlagsAt]&1 == 0:
		return header{}, fmt.Errorf("%w: %s is a 32-bit kernel; the guest is x86-64", ErrBadKernel, path)
	}
	return h, nil
}

func readRelease(path string) (string, error) {
	h, err := readHeader(path)
	return h.release, err
}

// fastestImage spares the guest from decompressing its own kernel, where QEMU can boot the result.
func fastestImage(ctx context.Context, c *cache.Cache, bzImage string, key cache.Key) (string, error) {
	dir, err := c.Entry(ctx, vmlinuxKind, key, func(dir string) error {
		c.Trim(vmlinuxKind, keptImages-1)
		vmlinux, err := unpackImage(bzImage)
		if err != nil {
			return err
		}
		if hasPVHEntry(vmlinux) {
			return os.WriteFile(filepath.Join(dir, "vmlinux"), vmlinux, 0o644)
		}
		return nil
	})
	if err != nil {
		return "", err
	}
	if vmlinux := filepath.Join(dir, "vmlinux"); exists(vmlinux) {
		return vmlinux, nil
	}
	return bzImage, nil
}

// unpackImage returns the ELF file in a bzImage, or nil if it is in a format that only the kernel can unpack.
func unpackImage(bzImage string) ([]byte, error) {
	h, err := readHeader(bzImage)
	if err != nil {
		return nil, err
	}
	image, err := os.ReadFile(bzImage)
	if err != nil {
		return nil, unreadable(err)
	}
	if h.payloadEnd > int64(len(image)) {
		return nil, fmt.Errorf("%s changed while it was being read", bzImage)
	}
	payload := image[h.payloadStart:h.payloadEnd]
	// The build appends the unpacked size, except to gzip, which ends with it anyway.
	if !bytes.HasPrefix(payload, []byte(gzipMagic)) {
		payload = payload[:max(len(payload)-4, 0)]
	}
	if vmlinux, err := decompress(payload); err == nil && bytes.HasPrefix(vmlinux, []byte(elf.ELFMAG)) {
		return vmlinux, nil
	}
	return nil, nil
}

func hasPVHEntry(vmlinux []byte) bool {
	f, err := elf.NewFile(bytes.NewReader(vmlinux))
	if err != nil {
		return false
	}
	// A note's type comes just before its owner's name; 18 is XEN_ELFNOTE_PHYS32_ENTRY.
	const pvhNote = "\x12\x00\x00\x00Xen\x00"
	for _, segment := range f.Progs {
		if segment.Type != elf.PT_NOTE {
			continue
		}
		if notes, err := io.ReadAll(segment.Open()); err == nil && bytes.Contains(notes, []byte(pvhNote)) {
			return true
		}
	}
	return false
}
