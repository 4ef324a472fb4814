package sighting

import (
	"fmt"
	"hash/crc32"
	"math"
	"strings"
	"unicode/utf8"

	"github.com/shopspring/decimal"
)

// Limits on what one sighting may hold.
const (
	// MaxText is the length in bytes of an id, a name or a tag.
	MaxText = 1024
	MaxTags = 64
	// MaxTokens is a hundred million-token prompts in one call.
	MaxTokens = 100_000_000
	// maxCostUSD is where Langfuse's cost columns end.
	maxCostUSD = 1_000_000
)

// Fault names a figure that could not be true.
type Fault string

// The faults that a sighting or a request can carry.
const (
	FaultTokens Fault = "impossible_token_count"
	FaultCached Fault = "cached_exceeds_input"
	// FaultCallType is a call that may not have been work at all.
	FaultCallType Fault = "unknown_call_type"
	// FaultAttributes is a call whose span lost attributes that nothing else makes up for.
	FaultAttributes Fault = "attributes_dropped"
)

// Clip makes text valid UTF-8 of at most MaxText bytes. A checksum keeps long texts distinct.
func Clip(text string) string {
	if len(text) > MaxText {
		const suffixLen = len("~00000000")
		head := strings.ToValidUTF8(text[:MaxText-suffixLen], "")
		return fmt.Sprintf("%s~%08x", head, crc32.ChecksumIEEE([]byte(text)))
	}
	if utf8.ValidString(text) { // several times as fast as the repair
		return text
	}
	return strings.ToValidUTF8(text, "?")
}

// Plausible reports whether every count lies between zero and MaxTokens.
func (t Tokens) Plausible() bool {
	return min(t.Input, t.Cached, t.Output, t.Reasoning) >= 0 && max(t.Input, t.Cached, t.Output, t.Reasoning) <= MaxTokens
}

// NanoUSD is a fixed-point amount in billionths of a US dollar.
type NanoUSD int64

// NanoUSDOf converts the binary float in which LiteLLM reports cost. Impossible amounts become zero.
func NanoUSDOf(dollars float64) NanoUSD {
	if dollars > 0 && dollars < maxCostUSD {
		return NanoUSD(math.Round(dollars * 1e9))
	}
	return 0
}

// Dollars returns the amount in US dollars.
func (n NanoUSD) Dollars() decimal.Decimal { return decimal.New(int64(n), -9) }
