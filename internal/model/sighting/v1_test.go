package sighting_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/internal/model/sighting"
)

// v1Samples are what testdata/v1.batch holds. The last release that sent format version 1 wrote that file.
// Between them they set every field of that version, and each flag in a pattern of its own.
var v1Samples = []*sighting.Sighting{
	{
		ID:     sighting.ID{Ref: sighting.Ref{Trace: [16]byte{1, 15: 2}, Span: [8]byte{3, 7: 4}}, Start: 1792065600e9, End: 1792065601e9},
		Parent: [8]byte{5, 7: 6}, Role: "call", Source: "otel", Failed: true, ErrorType: "Timeout", GatewayZero: true,
		ResponseID: "chatcmpl-a", CallID: "call-id", LiteLLMTraceID: "trace-id",
		Model: "acme/chat", PublicModel: "chat", Provider: "hosted_vllm", Service: "vllm-a",
		Caller: sighting.Caller{
			Team: "team", TeamAlias: "Équipe", Key: "hash", KeyAlias: "prod", KeyOwner: "alice",
			EndUser: "u-1", Session: "s-1", TraceName: "name", Tags: []string{"a", "b"},
		},
		Tokens: sighting.Tokens{Input: 1000, Cached: 400, Output: 500, Reasoning: 70}, Choices: -2,
		Timings:     sighting.Timings{Queue: 11, FirstToken: 12e6, Prefill: 13e7, Decode: 14e8},
		GatewayCost: 700_000, SetAside: "cached_exceeds_input",
	},
	{Role: "engine", Stream: true, GatewayZero: true},
	{CacheHit: true},
}

func v1Batch(t testing.TB) []byte {
	t.Helper()
	batch, err := os.ReadFile("testdata/v1.batch")
	require.NoError(t, err)
	return batch
}

func TestFormatVersion1IsFrozen(t *testing.T) {
	batch := v1Batch(t)
	decoded, err := sighting.DecodeBatch(batch)
	require.NoError(t, err)
	assert.Equal(t, v1Samples, decoded)
	decoded, err = sighting.DecodeV1(string(batch[1:]))
	require.NoError(t, err)
	assert.Equal(t, v1Samples, decoded)
	assert.Equal(t, batch, sighting.EncodeV1Batch(v1Samples))

	newer := *v1Samples[0]
	newer.Replica, newer.Caller.Organization = "vllm-a-0", "acme"
	assert.Equal(t, sighting.EncodeV1Batch(v1Samples[:1]), sighting.EncodeV1Batch([]*sighting.Sighting{&newer}))
}
