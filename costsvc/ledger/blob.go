package ledger

import (
	"unsafe"

	"github.com/klauspost/compress/zstd"
)

// The constructors fail only on invalid options.
var (
	compressor, _   = zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(2), zstd.WithWindowSize(1<<18))
	decompressor, _ = zstd.NewReader(nil, zstd.WithDecoderConcurrency(2))
)

// The compressor makes its channel on first use, which must not fall inside a test's fake time.
var _ = compressor.EncodeAll([]byte{0}, nil)

// inflate returns text that nothing else refers to, so that what is decoded can share it.
func inflate(blob []byte) (string, error) {
	data, err := decompressor.DecodeAll(blob, nil)
	return unsafe.String(unsafe.SliceData(data), len(data)), err //nolint:gosec // a copy would double what a pass allocates
}
