package chunkdata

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
var _ = Compress(nil, []byte{0})

// Compress appends a zstd frame.
func Compress(dst, data []byte) []byte { return compressor.EncodeAll(data, dst) }

// Inflate returns text that nothing else refers to, so that what is decoded can share it.
func Inflate(frame []byte) (string, error) {
	data, err := decompressor.DecodeAll(frame, nil)
	return unsafe.String(unsafe.SliceData(data), len(data)), err //nolint:gosec // a copy would double what a pass allocates
}
