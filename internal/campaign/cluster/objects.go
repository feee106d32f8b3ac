package cluster

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/klauspost/compress/zstd"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/opencontainers/go-digest"

	"github.com/powercut/powercut/internal/campaign/work"
)

// Digest names an object by the SHA-256 of its contents, which the store holds compressed.
type Digest = digest.Digest

const (
	// transferTime bounds one try at moving an object, since a server that restarts can leave a transfer
	// waiting for ever.
	transferTime = 10 * time.Minute
	// inlineSize is the most that travels in a message. NATS takes 1 MiB by default.
	inlineSize   = 256 << 10
	maxMessage   = 256 << 20
	objectHeader = "Powercut-Object"
)

func fileDigest(path string) (Digest, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	return digest.FromReader(f)
}

// put stores what content reads as, unless the store has it.
func (q *Queue) put(ctx context.Context, content *io.SectionReader) (Digest, error) {
	sum, err := digest.FromReader(io.NewSectionReader(content, 0, content.Size()))
	if err != nil {
		return "", err
	}
	return sum, q.persist(ctx, "storing a file", func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, transferTime)
		defer cancel()
		store, err := q.objects(ctx)
		if err != nil {
			return err
		}
		if _, err := store.GetInfo(ctx, sum.Encoded()); err == nil {
			return nil
		}
		compressed, w := io.Pipe()
		defer compressed.Close()
		go func() { w.CloseWithError(compress(w, io.NewSectionReader(content, 0, content.Size()))) }()
		_, err = store.Put(ctx, jetstream.ObjectMeta{Name: sum.Encoded()}, compressed)
		return err
	})
}

func (q *Queue) objects(ctx context.Context) (jetstream.ObjectStore, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*heartbeat)
	defer cancel()
	return q.js.ObjectStore(ctx, q.name)
}

func compress(to io.Writer, from io.Reader) error {
	z, err := zstd.NewWriter(to, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1))
	if err != nil {
		return err
	}
	_, err = z.ReadFrom(from)
	return errors.Join(err, z.Close())
}

func (q *Queue) putBytes(ctx context.Context, data []byte) (Digest, error) {
	return q.put(ctx, io.NewSectionReader(bytes.NewReader(data), 0, int64(len(data))))
}

// get writes an object of up to limit bytes to what start returns, which it calls before each try.
// Nothing written is to be trusted unless it succeeds.
func (q *Queue) get(ctx context.Context, sum Digest, limit int64, start func() (io.Writer, error)) error {
	if err := sum.Validate(); err != nil || sum.Algorithm() != digest.SHA256 {
		return damaged{fmt.Errorf("%.80q is no SHA-256 digest", sum)}
	}
	return q.persist(ctx, "fetching a file", func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, transferTime)
		defer cancel()
		store, err := q.objects(ctx)
		if err != nil {
			return err
		}
		object, err := store.Get(ctx, sum.Encoded())
		if errors.Is(err, jetstream.ErrObjectNotFound) {
			return damaged{fmt.Errorf("the NATS server lacks the file %s", sum)}
		}
		if err != nil {
			return err
		}
		defer object.Close()
		to, err := start()
		if err != nil {
			return damaged{err}
		}
		from := &source{Reader: object}
		if err := unpackObject(to, from, sum, limit); err != nil && from.err == nil {
			return damaged{err}
		}
		return from.err
	})
}

// A source is a reader that remembers its error, so that a failed transfer can be told from damaged content.
type source struct {
	io.Reader
	err error
}

func (s *source) Read(p []byte) (int, error) {
	n, err := s.Reader.Read(p)
	if err != nil && !errors.Is(err, io.EOF) && !errors.Is(err, jetstream.ErrDigestMismatch) {
		s.err = err
	}
	return n, err
}

func unpackObject(to io.Writer, from io.Reader, sum Digest, limit int64) error {
	z, err := zstd.NewReader(from, zstd.WithDecoderConcurrency(1))
	if err != nil {
		return err
	}
	defer z.Close()
	verifier := sum.Verifier()
	if _, err := io.Copy(io.MultiWriter(to, verifier), io.LimitReader(z, limit)); err != nil {
		return fmt.Errorf("the file %s: %w", sum, err)
	}
	if !verifier.Verified() {
		return fmt.Errorf("the file %s from the NATS server does not have that digest", sum)
	}
	return nil
}

func (q *Queue) getBytes(ctx context.Context, sum Digest) ([]byte, error) {
	var data bytes.Buffer
	err := q.get(ctx, sum, maxMessage, func() (io.Writer, error) {
		data.Reset()
		return &data, nil
	})
	return data.Bytes(), err
}

// getFile fills f.
func (q *Queue) getFile(ctx context.Context, sum Digest, limit int64, f *os.File) error {
	w := &sparseWriter{file: f}
	if err := q.get(ctx, sum, limit, func() (io.Writer, error) { w.size = 0; return w, f.Truncate(0) }); err != nil {
		return err
	}
	return f.Truncate(w.size)
}

// A sparseWriter leaves a hole for each write of zeros, which most of a disk image is.
type sparseWriter struct {
	file *os.File
	size int64
}

func (w *sparseWriter) Write(p []byte) (n int, err error) {
	n = len(p)
	if bytes.Count(p, []byte{0}) < n {
		n, err = w.file.WriteAt(p, w.size)
	}
	w.size += int64(n)
	return n, err
}

// forget removes an object. If that fails, the next coordinator removes it when it starts.
func (q *Queue) forget(ctx context.Context, sum Digest) {
	if store, err := q.objects(ctx); err == nil && sum.Validate() == nil {
		_ = store.Delete(ctx, sum.Encoded())
	}
}

// publish returns once the server has stored a message. The server drops a message whose id it has seen.
func publish[T work.Job | result](ctx context.Context, q *Queue, kind, id string, value T) error {
	data, err := json.Marshal(value)
	if err != nil {
		return err
	}
	message := &nats.Msg{Subject: q.subject(kind), Data: data, Header: nats.Header{}}
	if len(data) > inlineSize {
		sum, err := q.putBytes(ctx, data)
		if err != nil {
			return err
		}
		message.Data = nil
		message.Header.Set(objectHeader, sum.String())
	}
	return q.persist(ctx, "sending "+kind, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, 5*heartbeat)
		defer cancel()
		_, err := q.js.PublishMsg(ctx, message, jetstream.WithMsgID(id))
		return err
	})
}

func decode[T work.Job | result](ctx context.Context, q *Queue, message jetstream.Msg) (value T, err error) {
	data := message.Data()
	if sum := message.Headers().Get(objectHeader); sum != "" {
		data, err = q.getBytes(ctx, Digest(sum))
		if err != nil {
			return value, err
		}
	}
	return value, json.Unmarshal(data, &value)
}

// acknowledge takes a message off its queue. If that is lost, the message comes again and its result is dropped.
func (q *Queue) acknowledge(ctx context.Context, message jetstream.Msg) {
	_ = message.Ack()
	if sum := message.Headers().Get(objectHeader); sum != "" {
		q.forget(ctx, Digest(sum))
	}
}
