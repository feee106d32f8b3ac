// Package kerneltest makes files that look like kernels and modules, for tests that boot nothing.
package kerneltest

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// BzImage returns a 64-bit image that names release and carries payload as its compressed kernel.
func BzImage(release string, payload []byte) []byte {
	const setupSectors = 3
	image := make([]byte, (setupSectors+1)*512)
	image[0x1f1] = setupSectors
	copy(image[0x202:], "HdrS")
	binary.LittleEndian.PutUint16(image[0x20e:], 0x400)
	copy(image[0x600:], release+" (someone@somewhere) #1 SMP")
	image[0x236] = 1
	binary.LittleEndian.PutUint32(image[0x24c:], uint32(len(payload)))
	return append(image, payload...)
}

// Module returns an ELF object whose .modinfo has the given fields, such as "depends=a,b".
func Module(fields ...string) []byte {
	const names = "\x00.shstrtab\x00.modinfo\x00"
	info := strings.Join(fields, "\x00") + "\x00"
	header := elfHeader(elf.ET_REL)
	header.Shoff, header.Shentsize, header.Shnum, header.Shstrndx = 64, 64, 3, 1
	const namesAt = 64 + 3*64
	sections := []elf.Section64{
		{},
		{Name: 1, Type: uint32(elf.SHT_STRTAB), Off: namesAt, Size: uint64(len(names))},
		{Name: 11, Type: uint32(elf.SHT_PROGBITS), Off: namesAt + uint64(len(names)), Size: uint64(len(info))},
	}
	return bytes.Join([][]byte{encode(header), encode(sections), []byte(names + info)}, nil)
}

// Vmlinux returns an ELF executable with one Xen note of the given type.
func Vmlinux(noteType uint32) []byte {
	note := append(encode([]uint32{4, 4, noteType}), "Xen\x00\x00\x00\x00\x01"...)
	header := elfHeader(elf.ET_EXEC)
	header.Phoff, header.Phentsize, header.Phnum = 64, 56, 1
	segment := elf.Prog64{Type: uint32(elf.PT_NOTE), Off: 64 + 56, Filesz: uint64(len(note))}
	return bytes.Join([][]byte{encode(header), encode(segment), note}, nil)
}

// Files maps relative paths to contents.
type Files map[string][]byte

// Write creates the files, executable, under dir and returns dir.
func (f Files) Write(t testing.TB, dir string) string {
	t.Helper()
	for name, data := range f {
		path := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(path, data, 0o755); err != nil {
			t.Fatal(err)
		}
	}
	return dir
}

func elfHeader(kind elf.Type) elf.Header64 {
	h := elf.Header64{Type: uint16(kind), Machine: uint16(elf.EM_X86_64), Version: 1, Ehsize: 64}
	copy(h.Ident[:], elf.ELFMAG+"\x02\x01\x01") // 64 bits, little-endian, version 1
	return h
}

func encode[T elf.Header64 | elf.Prog64 | []elf.Section64 | []uint32](value T) []byte {
	data, err := binary.Append(nil, binary.LittleEndian, value)
	if err != nil {
		panic(err)
	}
	return data
}
