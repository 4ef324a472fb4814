package sighting_test

import (
	"math"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

var samples = []*sighting.Sighting{
	spantest.Call(1, 2, "chatcmpl-a").With(spantest.Attrs{attr.Tags: "a, b", attr.GatewayCost: 0.0007, attr.Stream: true}).Failed().Sighting(),
	spantest.Engine(3, 4, "chatcmpl-a").Under(5).With(spantest.Attrs{attr.QueueTime: 0.5, attr.DecodeTime: -1.0}).Sighting(),
}

func TestFromSpan(t *testing.T) {
	assert.Equal(t, sighting.Caller{Team: "search", Tags: []string{"a", "b"}}, samples[0].Caller)
	assert.Equal(t, "0.0007", samples[0].GatewayCost.Dollars().String())
	assert.Equal(t, "vllm-a", samples[1].Service)
	assert.Equal(t, sighting.Timings{Queue: 5e8}, samples[1].Timings)
	assert.Nil(t, spantest.Call(1, 2, "").Child(3, attr.RoleGateway).Sighting())

	impossible := spantest.Call(1, 2, "").Tokens(1, sighting.MaxTokens+1).With(spantest.Attrs{attr.GatewayCost: math.NaN()}).Sighting()
	assert.Equal(t, sighting.FaultTokens, impossible.SetAside)
	assert.Zero(t, impossible.Tokens)
	assert.Zero(t, impossible.GatewayCost)
}

func TestClipKeepsLongTextsApart(t *testing.T) {
	long := strings.Repeat("é", sighting.MaxText)
	clipped := sighting.Clip(long + "a")
	assert.NotEqual(t, sighting.Clip(long+"b"), clipped)
	assert.LessOrEqual(t, len(clipped), sighting.MaxText)
	assert.True(t, utf8.ValidString(clipped))
	assert.Equal(t, clipped, sighting.Clip(clipped))
}

func TestBatches(t *testing.T) {
	decoded, err := sighting.DecodeBatch(sighting.JoinBatches(sighting.EncodeBatch(samples[:1]), sighting.EncodeBatch(samples[1:])))
	require.NoError(t, err)
	assert.Equal(t, samples, decoded)
	_, err = sighting.DecodeBatch([]byte{9})
	assert.ErrorContains(t, err, "version 9")
}

func FuzzDecodeBatch(f *testing.F) {
	f.Add(sighting.EncodeBatch(samples))
	f.Add(sighting.EncodeBatch(samples)[:40])
	f.Add([]byte{})
	f.Fuzz(func(t *testing.T, data []byte) {
		decoded, err := sighting.DecodeBatch(data)
		if err != nil {
			require.Nil(t, decoded)
			return
		}
		again, err := sighting.DecodeBatch(sighting.EncodeBatch(decoded))
		require.NoError(t, err)
		require.Equal(t, sighting.EncodeBatch(decoded), sighting.EncodeBatch(again))
	})
}
