package ledger

import (
	"github.com/klauspost/compress/zstd"

	"github.com/gputoll/gputoll/internal/disk/wire"
)

// The constructors fail only on invalid options.
var (
	compressor, _   = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(2), zstd.WithWindowSize(1<<18))
	decompressor, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(2))
)

// The compressor makes its channel on first use, which must not fall inside a test's fake time.
var _ = compressor.EncodeAll([]byte{0}, nil)

// pack makes no bytes of no records, but never nil, which a database would store as NULL.
func pack[T wire.Record](records []T) []byte {
	if len(records) == 0 {
		return []byte{}
	}
	data := wire.Encode(records)
	return compressor.EncodeAll(data, make([]byte, 0, len(data)/2))
}

func inflate(blob []byte) (string, error) {
	data, err := decompressor.DecodeAll(blob, nil)
	return string(data), err
}

func unpack[T any, P interface {
	*T
	wire.Record
}](blob []byte) ([]P, error) {
	data, err := inflate(blob)
	if err != nil {
		return nil, err
	}
	return wire.Decode[T, P](data)
}
