package qemuhook

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/powercut/powercut/statex"
)

// device is the disk behind an NBD export. One goroutine calls it, always within Size, and
// reuses the buffers afterwards.
type device interface {
	Size() int64
	ReadAt(p []byte, off int64) (int, error)
	// submit takes a write, a discard or a flush. A write with no Data is one of zeros.
	// If answered is not nil, the request succeeds only once that is closed.
	submit(statex.Entry) (answered <-chan struct{}, err error)
}

// errOnPurpose fails a request as it was meant to. It is no failure of the device.
var errOnPurpose = errors.New("the request is refused")

// The transmission phase of NBD, with simple replies only. Numbers are big-endian.
//
//	          0       4       6      8        16       24       28
//	request   | magic | flags | type | cookie | offset | length | a write's data ...
//	reply     | magic | error        | cookie | a read's data ...
const (
	nbdRequestMagic = 0x25609513
	nbdReplyMagic   = 0x67446698
	nbdRequestSize  = 28
	nbdReplySize    = 16

	nbdCmdRead        = 0
	nbdCmdWrite       = 1
	nbdCmdDisconnect  = 2
	nbdCmdFlush       = 3
	nbdCmdTrim        = 4
	nbdCmdWriteZeroes = 6

	nbdCmdFlagFUA    = 1 << 0
	nbdCmdFlagNoHole = 1 << 1

	nbdMaxPayload = 32 << 20
	nbdBufferSize = 256 << 10
)

// nbdErrno is an error code as the protocol numbers it, whatever the host does.
type nbdErrno uint32

const (
	nbdOK     nbdErrno = 0
	nbdEIO    nbdErrno = 5
	nbdEINVAL nbdErrno = 22
	nbdENOSPC nbdErrno = 28
)

// serveNBD exports dev, under any name, to the client on conn until it leaves, and closes conn.
// It returns nil if the client said goodbye or hung up between two messages. When dev fails, the
// client gets EIO and is served on, and the first such failure, other than errOnPurpose, is part of the result.
func serveNBD(conn net.Conn, dev device) error {
	s := &nbdServer{dev: dev, wire: nbdWire{conn: conn}}
	return s.serve()
}

func (s *nbdServer) serve() (err error) {
	s.in = bufio.NewReaderSize(&s.wire, nbdBufferSize)
	chosen := s.toKernel
	if !chosen {
		chosen, err = s.negotiate()
	}
	if chosen && err == nil {
		err = s.transmit()
	}
	// A client that is leaving need not wait for the last replies, so they may fail to go out.
	_ = s.wire.send()
	_ = s.wire.conn.Close()
	if errors.Is(err, io.EOF) {
		err = nil
	}
	err = errors.Join(s.devErr, err)
	if err != nil {
		return fmt.Errorf("NBD export: %w", err)
	}
	return nil
}

// nbdWire holds replies back until the server runs out of input, so that pipelined requests are
// answered with one system call and a lone request without delay.
type nbdWire struct {
	conn net.Conn
	out  []byte
}

func (w *nbdWire) Read(p []byte) (int, error) {
	if err := w.send(); err != nil {
		return 0, err
	}
	return w.conn.Read(p)
}

func (w *nbdWire) send() error {
	if len(w.out) == 0 {
		return nil
	}
	_, err := w.conn.Write(w.out)
	w.out = w.out[:0]
	return err
}

// sendAfter sends one reply out of turn. Each write to the connection has whole replies, so none is split by this.
func (w *nbdWire) sendAfter(answered <-chan struct{}, reply []byte) {
	<-answered
	_, _ = w.conn.Write(reply) // the server's next read tells of a broken connection
}

type nbdServer struct {
	dev    device
	wire   nbdWire
	in     *bufio.Reader // over wire
	large  []byte        // for a payload that does not fit in's buffer
	devErr error
	// toKernel says that the client is Linux's driver. It has no handshake, and was told that the device has FUA.
	toKernel bool
}

type nbdRequest struct {
	flags, command uint16
	cookie, offset uint64
	length         uint32
}

// take returns the next n bytes, which stay valid until the next call. It returns io.EOF only
// if the stream ends before the first of them.
func (s *nbdServer) take(n int) ([]byte, error) {
	if n > s.in.Size() {
		s.large = slices.Grow(s.large[:0], n)[:n]
		_, err := io.ReadFull(s.in, s.large)
		return s.large, err
	}
	p, err := s.in.Peek(n)
	if err != nil {
		if len(p) > 0 {
			err = midMessage(err)
		}
		return nil, err
	}
	_, err = s.in.Discard(n)
	return p, err
}

// midMessage turns io.EOF into io.ErrUnexpectedEOF, since input that ends inside a message is no clean disconnect.
func midMessage(err error) error {
	if errors.Is(err, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return err
}

func (s *nbdServer) transmit() error {
	be := binary.BigEndian
	for {
		p, err := s.take(nbdRequestSize)
		if err != nil {
			return err
		}
		if magic := be.Uint32(p); magic != nbdRequestMagic {
			return fmt.Errorf("a request starts with %#x, not %#x", magic, nbdRequestMagic)
		}
		req := nbdRequest{be.Uint16(p[4:]), be.Uint16(p[6:]), be.Uint64(p[8:]), be.Uint64(p[16:]), be.Uint32(p[24:])}
		if req.command == nbdCmdDisconnect {
			return nil
		}
		if err := s.answer(req); err != nil {
			return midMessage(err)
		}
		if len(s.wire.out) >= nbdBufferSize {
			if err := s.wire.send(); err != nil {
				return err
			}
		}
	}
}

// answer queues the reply to req. Its error is the connection's, never the device's.
func (s *nbdServer) answer(req nbdRequest) error {
	errno := req.check(s.dev.Size(), s.toKernel)
	var payload []byte
	if req.command == nbdCmdWrite {
		var err error
		if errno == nbdOK {
			payload, err = s.take(int(req.length))
		} else {
			_, err = io.CopyN(io.Discard, s.in, int64(req.length))
		}
		if err != nil {
			return err
		}
	}

	// A read's data goes straight to its place behind the reply's header.
	start, size := len(s.wire.out), nbdReplySize
	if errno == nbdOK && req.command == nbdCmdRead {
		size += int(req.length)
	}
	s.wire.out = slices.Grow(s.wire.out, size)[:start+size]
	reply := s.wire.out[start:]
	var answered <-chan struct{}
	if errno == nbdOK {
		var err error
		if answered, err = s.execute(req, payload, reply[nbdReplySize:]); err != nil {
			if s.devErr == nil && !errors.Is(err, errOnPurpose) {
				s.devErr = fmt.Errorf("command %d for %d bytes at %d: %w", req.command, req.length, req.offset, err)
			}
			errno = nbdEIO
			s.wire.out = s.wire.out[:start+nbdReplySize]
		}
	}
	binary.BigEndian.PutUint32(reply, nbdReplyMagic)
	binary.BigEndian.PutUint32(reply[4:], uint32(errno))
	binary.BigEndian.PutUint64(reply[8:], req.cookie)
	if answered != nil {
		s.wire.out = s.wire.out[:start]
		go s.wire.sendAfter(answered, slices.Clone(reply))
	}
	return nil
}

func (r nbdRequest) check(size int64, hasFUA bool) nbdErrno {
	var allowedFlags uint16
	pastEnd := nbdEINVAL
	switch r.command {
	case nbdCmdRead, nbdCmdTrim, nbdCmdFlush:
	case nbdCmdWrite:
		pastEnd = nbdENOSPC
	case nbdCmdWriteZeroes:
		pastEnd, allowedFlags = nbdENOSPC, nbdCmdFlagNoHole
	default:
		return nbdEINVAL
	}
	if hasFUA {
		allowedFlags |= nbdCmdFlagFUA
	}
	hasData := r.command == nbdCmdRead || r.command == nbdCmdWrite
	switch {
	case r.flags&^allowedFlags != 0, hasData && r.length > nbdMaxPayload:
		return nbdEINVAL
	case r.offset > uint64(size) || uint64(r.length) > uint64(size)-r.offset:
		return pastEnd
	}
	return nbdOK
}

func (s *nbdServer) execute(req nbdRequest, payload, result []byte) (answered <-chan struct{}, err error) {
	off, length := int64(req.offset), int64(req.length)
	switch {
	case req.command == nbdCmdFlush:
		return s.dev.submit(statex.Entry{Kind: statex.Flush})
	case length == 0:
		return nil, nil
	case req.command == nbdCmdRead:
		// A full read may come with io.EOF, if it ends where the device does.
		if n, err := s.dev.ReadAt(result, off); n < len(result) {
			return nil, errors.Join(io.ErrUnexpectedEOF, err)
		}
		return nil, nil
	case req.command == nbdCmdTrim:
		return s.dev.submit(statex.Entry{Kind: statex.Discard, Offset: off, Length: length})
	default:
		return s.dev.submit(statex.Entry{Kind: statex.Write, Offset: off, Length: length, Data: payload,
			FUA: req.flags&nbdCmdFlagFUA != 0})
	}
}
