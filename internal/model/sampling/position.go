package sampling

import "github.com/cespare/xxhash/v2"

// Position places a session's name, or the bytes of a trace id, in [0, 1). A baseline keeps what lies below it.
func Position(key []byte) float64 {
	const fractionBits = 53
	return float64(xxhash.Sum64(key)>>(64-fractionBits)) / (1 << fractionBits)
}
