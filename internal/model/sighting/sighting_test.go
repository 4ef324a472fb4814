package sighting_test

import (
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"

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

func TestTheReplicaIsTheInstanceElseTheHostElseTheService(t *testing.T) {
	for want, resource := range map[string]spantest.Attrs{
		"pod-0":  {attr.ServiceInstance: "pod-0", attr.HostName: "node-1", attr.ServiceName: "vllm"},
		"3":      {attr.ServiceInstance: 3, attr.HostName: "node-1"},
		"node-1": {attr.ServiceInstance: "", attr.HostName: "node-1", attr.ServiceName: "vllm"},
		"vllm":   {attr.ServiceName: "vllm"},
		"":       nil,
	} {
		engine, call := spantest.Engine(1, 2, "a"), spantest.Call(1, 3, "a")
		engine.Resource, call.Resource = resource, resource
		assert.Equal(t, want, engine.Sighting().Replica)
		assert.Empty(t, call.Sighting().Replica)
	}
}

func TestEveryFieldOfTheCallerHasAnAttribute(t *testing.T) {
	want := sighting.Caller{Tags: []string{"a", "b"}}
	leaves(reflect.ValueOf(&want).Elem(), "", func(path string, leaf reflect.Value) {
		if leaf.Kind() == reflect.String {
			leaf.SetString(path)
		}
	})
	attrs := pcommon.NewMap()
	want.Stamp(attrs)
	assert.ElementsMatch(t, sighting.CallerKeys(), slices.Collect(maps.Keys(attrs.AsRaw())))
	var read, filled sighting.Caller
	read.Read(attrs)
	filled.Fill(&read)
	assert.Equal(t, want, filled)
}

func TestBatchesOfEitherVersionJoin(t *testing.T) {
	encoders := []func([]*sighting.Sighting) []byte{sighting.EncodeV1Batch, sighting.EncodeBatch}
	for _, first := range encoders {
		for _, second := range encoders {
			joined, err := sighting.JoinBatches(first(v1Samples[:1]), second(v1Samples[1:]))
			require.NoError(t, err)
			decoded, err := sighting.DecodeBatch(joined)
			require.NoError(t, err)
			assert.Equal(t, v1Samples, decoded)
		}
	}
	_, err := sighting.JoinBatches(sighting.EncodeBatch(samples), []byte{9})
	assert.ErrorContains(t, err, "version 9")
}

func FuzzDecodeBatch(f *testing.F) {
	f.Add(sighting.EncodeBatch(samples))
	f.Add(sighting.EncodeBatch(samples)[:40])
	f.Add(v1Batch(f))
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
