package qemuhook

import (
	"encoding/binary"
	"fmt"
)

// NBD's fixed newstyle handshake: the server greets, the client answers with its flags and then
// sends options until one of them chooses an export.
//
//	         0       8        12     16     20
//	option   | magic | option | size | data ...
//	reply    | magic | option | type | size | data ...
const (
	nbdGreetingMagic    = 0x4e42444d41474943 // "NBDMAGIC"
	nbdOptionMagic      = 0x49484156454f5054 // "IHAVEOPT"
	nbdOptionReplyMagic = 0x3e889045565a9
	nbdOptionSize       = 16
	nbdMaxOptionData    = 64 << 10

	nbdFixedNewstyle = 1 << 0
	nbdNoZeroes      = 1 << 1

	nbdOptExportName = 1
	nbdOptAbort      = 2
	nbdOptInfo       = 6
	nbdOptGo         = 7

	nbdRepAck         = 1
	nbdRepInfo        = 3
	nbdRepUnsupported = 1<<31 | 1
	nbdRepInvalid     = 1<<31 | 3

	nbdInfoExport    = 0
	nbdInfoBlockSize = 3

	nbdHasFlags        = 1 << 0
	nbdSendFlush       = 1 << 2
	nbdSendTrim        = 1 << 5
	nbdSendWriteZeroes = 1 << 6
	nbdExportFlags     = nbdHasFlags | nbdSendFlush | nbdSendTrim | nbdSendWriteZeroes

	nbdMinBlock       = 512
	nbdPreferredBlock = 4096
	nbdLegacyPadding  = 124
)

// negotiate runs the handshake, and reports whether the client chose the export or left.
func (s *nbdServer) negotiate() (chosen bool, err error) {
	be := binary.BigEndian
	s.wire.out = be.AppendUint64(s.wire.out, nbdGreetingMagic)
	s.wire.out = be.AppendUint64(s.wire.out, nbdOptionMagic)
	s.wire.out = be.AppendUint16(s.wire.out, nbdFixedNewstyle|nbdNoZeroes)
	p, err := s.take(4)
	if err != nil {
		return false, err
	}
	clientFlags := be.Uint32(p)
	if clientFlags&^(nbdFixedNewstyle|nbdNoZeroes) != 0 {
		return false, fmt.Errorf("the client has unknown flags %#x", clientFlags)
	}
	for {
		option, data, err := s.takeOption()
		if err != nil {
			return false, err
		}
		switch option {
		case nbdOptExportName:
			s.wire.out = s.appendExport(s.wire.out)
			if clientFlags&nbdNoZeroes == 0 {
				s.wire.out = append(s.wire.out, make([]byte, nbdLegacyPadding)...)
			}
			return true, nil
		case nbdOptAbort:
			s.replyToOption(option, nbdRepAck, nil)
			return false, nil
		case nbdOptInfo, nbdOptGo:
			if !validNBDInfoRequest(data) {
				s.replyToOption(option, nbdRepInvalid, nil)
				continue
			}
			s.describeExport(option)
			if option == nbdOptGo {
				return true, nil
			}
		default:
			s.replyToOption(option, nbdRepUnsupported, nil)
		}
	}
}

func (s *nbdServer) takeOption() (option uint32, data []byte, err error) {
	be := binary.BigEndian
	p, err := s.take(nbdOptionSize)
	if err != nil {
		return 0, nil, err
	}
	magic, option, size := be.Uint64(p), be.Uint32(p[8:]), be.Uint32(p[12:])
	if magic != nbdOptionMagic {
		return 0, nil, fmt.Errorf("an option starts with %#x, not %#x", magic, uint64(nbdOptionMagic))
	}
	if size > nbdMaxOptionData {
		return 0, nil, fmt.Errorf("option %d has %d bytes, and the limit is %d", option, size, nbdMaxOptionData)
	}
	data, err = s.take(int(size))
	return option, data, midMessage(err)
}

// validNBDInfoRequest checks that data is a counted name followed by a counted list of 16-bit
// items. Their values do not matter: there is one export, and every client is told all about it.
func validNBDInfoRequest(data []byte) bool {
	if len(data) < 6 {
		return false
	}
	nameSize := binary.BigEndian.Uint32(data)
	if uint64(nameSize) > uint64(len(data)-6) {
		return false
	}
	list := data[4+nameSize:]
	return len(list) == 2+2*int(binary.BigEndian.Uint16(list))
}

func (s *nbdServer) describeExport(option uint32) {
	be := binary.BigEndian
	s.replyToOption(option, nbdRepInfo, s.appendExport(be.AppendUint16(nil, nbdInfoExport)))
	sizes := be.AppendUint16(nil, nbdInfoBlockSize)
	sizes = be.AppendUint32(sizes, nbdMinBlock)
	sizes = be.AppendUint32(sizes, nbdPreferredBlock)
	sizes = be.AppendUint32(sizes, nbdMaxPayload)
	s.replyToOption(option, nbdRepInfo, sizes)
	s.replyToOption(option, nbdRepAck, nil)
}

func (s *nbdServer) appendExport(p []byte) []byte {
	p = binary.BigEndian.AppendUint64(p, uint64(s.dev.Size()))
	return binary.BigEndian.AppendUint16(p, nbdExportFlags)
}

func (s *nbdServer) replyToOption(option, kind uint32, data []byte) {
	be := binary.BigEndian
	s.wire.out = be.AppendUint64(s.wire.out, nbdOptionReplyMagic)
	s.wire.out = be.AppendUint32(s.wire.out, option)
	s.wire.out = be.AppendUint32(s.wire.out, kind)
	s.wire.out = be.AppendUint32(s.wire.out, uint32(len(data)))
	s.wire.out = append(s.wire.out, data...)
}
