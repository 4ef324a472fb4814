package ingestextension

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy"
	"github.com/klauspost/compress/zlib"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"

	"github.com/gputoll/gputoll/extensions/ingestextension/internal/admission"
	"github.com/gputoll/gputoll/extensions/ingestextension/internal/split"
)

const (
	// usualWindow is the largest zstd window of levels up to 19, and the largest block of lz4.
	usualWindow = 8 << 20
	maxWindow   = 64 << 20
	firstBuffer = 256 << 10
)

var zstdDecoders sync.Pool

// body reads an HTTP request's body into memory that it has reserved.
//
// It also decompresses, where the receiver leaves that to it. The receiver's own snappy and zstd decoders
// allocate what the sender declares, for any number of requests at once.
type body struct {
	limiter *limiter
	wire    io.Reader
	// wireErr tells a broken connection from broken compression.
	wireErr error
	evict   func()
	lease   *admission.Lease
	data    []byte
}

func (b *body) release() {
	putBuffer(b.data)
	b.data = nil
	b.lease.Release()
}

// Read reads from the wire.
func (b *body) Read(p []byte) (int, error) {
	n, err := b.wire.Read(p)
	if b.lease != nil {
		b.lease.Progress(n)
	}
	if err != nil && !errors.Is(err, io.EOF) {
		b.wireErr = err
	}
	return n, err
}

// receive fills data. length is that on the wire, or -1.
func (b *body) receive(ctx context.Context, encoding string, length int64) error {
	if length > int64(b.limiter.maxBytes) {
		return overBytes(int64(b.limiter.maxBytes))
	}
	err := b.decompress(ctx, encoding, int(length))
	if over, ok := errors.AsType[*http.MaxBytesError](b.wireErr); ok {
		return overBytes(over.Limit)
	}
	// Without a length or an encoding, the error can be that of the receiver's decompressor.
	if b.wireErr != nil && (length >= 0 || encoding != "") {
		return fmt.Errorf("%w: %w", errInterrupted, b.wireErr)
	}
	if err == nil {
		b.lease.Keep(cap(b.data))
	}
	return err
}

func overBytes(limit int64) error {
	return fmt.Errorf("%w: it has more than %d bytes", split.ErrTooLarge, limit)
}

func (b *body) decompress(ctx context.Context, encoding string, length int) error {
	if encoding == "" || encoding == "identity" {
		return b.readAll(ctx, b, length, 0)
	}
	wire := bufio.NewReader(b)
	var plain io.Reader
	var state int
	var err error
	switch encoding {
	case "gzip":
		plain, err = gzip.NewReader(wire)
	case "zlib", "deflate":
		plain, err = zlib.NewReader(wire)
	case "lz4":
		plain, state = lz4.NewReader(wire), 2*usualWindow
	case "zstd":
		return b.readZstd(ctx, wire)
	case "snappy", "x-snappy-framed":
		// Older Collectors send the framed format as snappy.
		const framed = "\xff\x06\x00\x00sNaPpY"
		if start, _ := wire.Peek(len(framed)); encoding == "snappy" && !bytes.Equal(start, []byte(framed)) {
			return b.readSnappyBlock(ctx, wire, length)
		}
		plain = snappy.NewReader(wire)
	default:
		err = fmt.Errorf("unsupported Content-Encoding: %.40s", encoding)
	}
	if err != nil {
		return err
	}
	return b.readAll(ctx, plain, -1, state)
}

func (b *body) readZstd(ctx context.Context, wire *bufio.Reader) (err error) {
	var header zstd.Header
	start, _ := wire.Peek(zstd.HeaderMaxSize)
	_ = header.Decode(start) // the decoder reports a bad one
	if header.SingleSegment {
		header.WindowSize = header.FrameContentSize
	}
	window := min(max(header.WindowSize, usualWindow), maxWindow)
	var decoder *zstd.Decoder
	if window == usualWindow {
		decoder, _ = zstdDecoders.Get().(*zstd.Decoder)
	}
	if decoder == nil {
		if decoder, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(window)); err != nil {
			return err
		}
	}
	if err = decoder.Reset(wire); err == nil {
		err = b.readAll(ctx, decoder, -1, int(window))
	}
	if window == usualWindow && decoder.Reset(nil) == nil {
		zstdDecoders.Put(decoder)
	}
	return err
}

// readSnappyBlock decodes a format that cannot be streamed, and starts with its decoded length.
func (b *body) readSnappyBlock(ctx context.Context, wire *bufio.Reader, length int) error {
	start, _ := wire.Peek(5)
	size, err := snappy.DecodedLen(start)
	if err != nil {
		return err
	}
	if size > b.limiter.maxBytes {
		return overBytes(int64(b.limiter.maxBytes))
	}
	if err := b.readAll(ctx, wire, length, size); err != nil {
		return err
	}
	block := b.data
	defer putBuffer(block)
	b.data, err = snappy.Decode(getBuffer(size)[:size], block)
	return err
}

// readAll reads length bytes, or with -1 up to the limit. state is the memory that decompressing takes besides.
func (b *body) readAll(ctx context.Context, from io.Reader, length, state int) (err error) {
	room, size := length, length
	if length < 0 {
		room, size = min(smallBody, b.limiter.maxBytes), firstBuffer
	}
	if b.lease, err = b.limiter.reserve(ctx, room, state, b.evict); err != nil {
		return err
	}
	b.data = getBuffer(size)
	for {
		// A full buffer grows only if another byte follows.
		var next [1]byte
		into := b.data[len(b.data):min(cap(b.data), room)]
		full := len(into) == 0
		if full {
			into = next[:]
		}
		n, err := from.Read(into)
		if full && n > 0 {
			if len(b.data) == b.limiter.maxBytes {
				return overBytes(int64(b.limiter.maxBytes))
			}
			if len(b.data) == room {
				room = b.limiter.maxBytes
				larger, err := b.limiter.reserve(ctx, room, state, b.evict)
				if err != nil {
					return err
				}
				b.lease.Release()
				b.lease = larger
			}
			old := b.data
			b.data = append(append(getBuffer(min(max(4*len(old), firstBuffer), room)), old...), next[0])
			putBuffer(old)
		} else {
			b.data = b.data[:len(b.data)+n]
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}
