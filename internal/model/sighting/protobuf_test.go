package sighting_test

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/bufbuild/protocompile"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/dynamicpb"

	"github.com/gputoll/gputoll/internal/model/sighting"
)

// specified returns an empty Batch, as the protobuf runtime understands sighting.proto.
func specified(t *testing.T) *dynamicpb.Message {
	t.Helper()
	compiler := protocompile.Compiler{Resolver: &protocompile.SourceResolver{}}
	files, err := compiler.Compile(t.Context(), "sighting.proto")
	require.NoError(t, err)
	return dynamicpb.NewMessage(files[0].Messages().ByName("Batch"))
}

// leaves calls visit for each field of a struct that is no struct itself, with a path such as Tokens.Input.
func leaves(v reflect.Value, prefix string, visit func(path string, leaf reflect.Value)) {
	for field, value := range v.Fields() {
		if value.Kind() == reflect.Struct {
			leaves(value, prefix+field.Name+".", visit)
		} else {
			visit(prefix+field.Name, value)
		}
	}
}

// setRandom gives v a value that is not zero.
func setRandom(v reflect.Value, random *rand.Rand) {
	switch v.Kind() {
	case reflect.String:
		v.SetString(fmt.Sprint(random.Uint32(), strings.Repeat("é", random.IntN(1<<random.IntN(11)))))
	case reflect.Bool:
		v.SetBool(true)
	case reflect.Int64:
		v.SetInt(int64(random.Uint64())>>random.IntN(64) | 1)
	case reflect.Uint8:
		v.SetUint(1 + random.Uint64N(255))
	case reflect.Slice:
		n := 1 + random.IntN(4)
		v.Set(reflect.MakeSlice(v.Type(), n, n))
		fallthrough
	default:
		for i := range v.Len() {
			setRandom(v.Index(i), random)
		}
	}
}

// randomSighting sets the given share of the fields.
func randomSighting(random *rand.Rand, share float64) *sighting.Sighting {
	s := new(sighting.Sighting)
	leaves(reflect.ValueOf(s).Elem(), "", func(_ string, leaf reflect.Value) {
		if random.Float64() < share {
			setRandom(leaf, random)
		}
	})
	return s
}

func TestEveryFieldSurvivesEncodingAndTheProtobufRuntime(t *testing.T) {
	random, batch := rand.New(rand.NewPCG(1, 2)), specified(t)
	for range 200 {
		sightings := []*sighting.Sighting{randomSighting(random, 1), randomSighting(random, random.Float64()), {}}
		encoded := sighting.EncodeBatch(sightings)
		decoded, err := sighting.DecodeBatch(encoded)
		require.NoError(t, err)
		require.Equal(t, sightings, decoded)

		// The runtime drops what the file does not declare, and writes the rest in an order of its own.
		require.NoError(t, proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(encoded[1:], batch))
		rewritten, err := proto.MarshalOptions{}.MarshalAppend(sighting.EmptyBatch(0), batch)
		require.NoError(t, err)
		require.Len(t, rewritten, len(encoded))
		decoded, err = sighting.DecodeBatch(rewritten)
		require.NoError(t, err)
		require.Equal(t, sightings, decoded)
	}
}

// specifiedNames has the fields whose name in sighting.proto is not their name in Go.
var specifiedNames = map[string]string{
	"ID.Ref.Trace": "trace_id", "ID.Ref.Span": "span_id", "ID.Start": "start_unix_nano", "ID.End": "end_unix_nano", "Parent": "parent_span_id",
	"Tokens.Input": "input_tokens", "Tokens.Cached": "cached_tokens", "Tokens.Output": "output_tokens", "Tokens.Reasoning": "reasoning_tokens",
	"Timings.Queue": "queue_nanos", "Timings.FirstToken": "first_token_nanos", "Timings.Prefill": "prefill_nanos", "Timings.Decode": "decode_nanos",
	"GatewayCost": "gateway_cost_nano_usd",
}

// fieldPaths lists the fields of a message that are set, or else all that it declares.
func fieldPaths(message protoreflect.Message, onlySet bool) (paths []string) {
	for i := range message.Descriptor().Fields().Len() {
		switch field := message.Descriptor().Fields().Get(i); {
		case field.Message() != nil:
			for _, path := range fieldPaths(message.Get(field).Message(), onlySet) {
				paths = append(paths, string(field.Name())+"."+path)
			}
		case message.Has(field) || !onlySet:
			paths = append(paths, string(field.Name()))
		}
	}
	return paths
}

func TestEachFieldHasTheNumberThatTheProtoFileGivesIt(t *testing.T) {
	random, batch := rand.New(rand.NewPCG(1, 2)), specified(t)
	plain := func(name string) string { return strings.ToLower(strings.ReplaceAll(name, "_", "")) }
	var s sighting.Sighting
	var written, declared []string
	leaves(reflect.ValueOf(&s).Elem(), "", func(path string, leaf reflect.Value) {
		setRandom(leaf, random)
		defer leaf.SetZero()
		require.NoError(t, proto.Unmarshal(sighting.Append(nil, &s), batch))
		message := batch.Get(batch.Descriptor().Fields().ByName("sightings")).List().Get(0).Message()
		set := fieldPaths(message, true)
		require.Len(t, set, 1, "%s needs an entry in fields.go and a field in sighting.proto", path)
		if name, differs := specifiedNames[path]; differs {
			path = name
		}
		assert.Equal(t, plain(path), plain(set[0]))
		written, declared = append(written, set[0]), fieldPaths(message, false)
	})
	assert.ElementsMatch(t, declared, written)
}

func TestABatchFromAnotherEncoderIsRead(t *testing.T) {
	batch := specified(t)
	require.NoError(t, protojson.Unmarshal([]byte(`{"sightings": [
		{"role": "call", "choices": -1, "stream": true, "caller": {"organization": "acme", "tags": ["a", ""]}}]}`), batch))
	encoded, err := proto.MarshalOptions{}.MarshalAppend([]byte{2}, batch)
	require.NoError(t, err)
	decoded, err := sighting.DecodeBatch(encoded)
	require.NoError(t, err)
	assert.Equal(t, []*sighting.Sighting{
		{Role: "call", Choices: -1, Stream: true, Caller: sighting.Caller{Organization: "acme", Tags: []string{"a", ""}}},
	}, decoded)
}

func embed(number protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(parts...))
}

func TestUnknownFieldsAreSkipped(t *testing.T) {
	unknown := slices.Concat(
		embed(900, []byte("text")),
		protowire.AppendVarint(protowire.AppendTag(nil, 901, protowire.VarintType), 1<<60),
		protowire.AppendFixed32(protowire.AppendTag(nil, 902, protowire.Fixed32Type), 7),
		protowire.AppendFixed64(protowire.AppendTag(nil, 2, protowire.Fixed64Type), 7), // a known number with another type
		protowire.AppendGroup(protowire.AppendTag(nil, protowire.MaxValidNumber, protowire.StartGroupType), protowire.MaxValidNumber, nil),
	)
	caller := embed(13, unknown, embed(2, []byte("search")), unknown)
	decoded, err := sighting.DecodeBatch(slices.Concat([]byte{2}, unknown, embed(1, unknown, caller, embed(10, []byte("chat"))), unknown))
	require.NoError(t, err)
	assert.Equal(t, []*sighting.Sighting{{Model: "chat", Caller: sighting.Caller{Team: "search"}}}, decoded)
}

func TestADamagedBatchIsRefused(t *testing.T) {
	damaged := [][]byte{
		slices.Concat([]byte{2}, embed(1, embed(1, []byte("short trace id")))),
		slices.Concat([]byte{2}, embed(1, embed(13, []byte{0x12, 5, 'a'}))),
		slices.Concat([]byte{2}, embed(1, []byte{0, 0})),
		slices.Concat([]byte{2}, embed(1, []byte{0x18, 0x80})),
	}
	whole := sighting.EncodeBatch(samples[:1])
	for cut := 2; cut < len(whole); cut++ {
		damaged = append(damaged, whole[:cut])
	}
	for _, batch := range damaged {
		_, err := sighting.DecodeBatch(batch)
		require.Error(t, err, "%x", batch)
		require.Equal(t, err, sighting.CheckBatch(batch))
	}
}

func TestDecodingAllocatesNoStrings(t *testing.T) {
	const count = 4096
	batch := string(sighting.EncodeBatch(slices.Repeat(samples[1:], count)))
	assert.Less(t, testing.AllocsPerRun(3, func() { _, _ = sighting.DecodeBatchString(batch) }), 1.02*count)
}

func BenchmarkBatch(b *testing.B) {
	sightings := slices.Repeat([]*sighting.Sighting{v1Samples[0], samples[0], samples[1], samples[1]}, 250)
	for version, encode := range []func([]*sighting.Sighting) []byte{sighting.EncodeV1Batch, sighting.EncodeBatch} {
		batch := encode(sightings)
		b.Run(fmt.Sprintf("encode 1000 as v%d", version+1), func(b *testing.B) {
			for b.Loop() {
				encode(sightings)
			}
			b.ReportMetric(float64(len(batch)), "B/batch")
		})
		b.Run(fmt.Sprintf("decode 1000 as v%d", version+1), func(b *testing.B) {
			for b.Loop() {
				_, err := sighting.DecodeBatch(batch)
				require.NoError(b, err)
			}
		})
	}
}
