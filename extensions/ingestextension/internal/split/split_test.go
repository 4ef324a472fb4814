package split

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/pcommon"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

var (
	roomy  = Limits{Spans: 100_000, Weight: 512 << 20}
	codecs = map[Format]struct {
		ptrace.Marshaler
		ptrace.Unmarshaler
	}{
		Proto{}: {&ptrace.ProtoMarshaler{}, &ptrace.ProtoUnmarshaler{}},
		JSON{}:  {&ptrace.JSONMarshaler{}, &ptrace.JSONUnmarshaler{}},
	}
)

func randomTraces(r *rand.Rand) ptrace.Traces {
	text := func() string { return strings.Repeat([]string{`\`, `"`, `]},`, "é", `\"`}[r.IntN(5)], r.IntN(90)) }
	fill := func(m pcommon.Map) {
		m.PutStr(text(), text())
		m.PutEmptySlice("list").AppendEmpty().SetEmptyMap().PutInt(text(), r.Int64())
	}
	td := ptrace.NewTraces()
	for range r.IntN(4) {
		rs := td.ResourceSpans().AppendEmpty()
		rs.SetSchemaUrl(text())
		fill(rs.Resource().Attributes())
		for range r.IntN(4) {
			ss := rs.ScopeSpans().AppendEmpty()
			ss.SetSchemaUrl(text())
			fill(ss.Scope().Attributes())
			for range r.IntN(6) {
				s := ss.Spans().AppendEmpty()
				s.SetName(text())
				fill(s.Attributes())
				fill(s.Events().AppendEmpty().Attributes())
				fill(s.Links().AppendEmpty().Attributes())
			}
		}
	}
	return td
}

// spansInContext describes each span with its resource and scope.
func spansInContext(t testing.TB, td ptrace.Traces) (all []string) {
	for _, rs := range td.ResourceSpans().All() {
		for _, ss := range rs.ScopeSpans().All() {
			for _, s := range ss.Spans().All() {
				alone := ptrace.NewTraces()
				s.CopyTo(alone.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty())
				text, err := new(ptrace.ProtoMarshaler).MarshalTraces(alone)
				require.NoError(t, err)
				all = append(all, fmt.Sprint(rs.SchemaUrl(), rs.Resource().Attributes().AsRaw(), ss.SchemaUrl(), ss.Scope().Attributes().AsRaw(), string(text)))
			}
		}
	}
	return all
}

func TestPiecesHoldEverySpanInOrderWithItsResourceAndScope(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	for range 100 {
		td, maxWeight := randomTraces(r), r.IntN(20_000)
		for format, codec := range codecs {
			request, err := codec.MarshalTraces(td)
			require.NoError(t, err)
			left, err := Weigh(format, request, roomy)
			require.NoError(t, err)
			var got []string
			require.NoError(t, Cut(format, request, maxWeight, func(piece []byte, weight int) error {
				decoded, err := codec.UnmarshalTraces(piece)
				require.NoError(t, err)
				require.True(t, weight <= maxWeight || decoded.SpanCount() <= 1)
				got, left = append(got, spansInContext(t, decoded)...), left-weight
				return nil
			}))
			require.Equal(t, spansInContext(t, td), got)
			require.Zero(t, left)
		}
	}
}

// nest wraps content in fields of the given numbers, the outermost first.
func nest(content []byte, numbers ...protowire.Number) []byte {
	if len(numbers) == 0 {
		return content
	}
	return protowire.AppendBytes(protowire.AppendTag(nil, numbers[0], protowire.BytesType), nest(content, numbers[1:]...))
}

func TestEveryListOfEmptyEntriesIsTooLarge(t *testing.T) {
	const n = 100_001
	for _, path := range [][]protowire.Number{
		{1},
		{1, 2},
		{1, 2, 2},
		{1, 1000},
		{1, 1000, 2},
		{1, 1, 1},
		{1, 1, 3},
		{1, 1, 3, 3},
		{1, 1, 3, 4},
		{1, 2, 1, 3},
		{1, 2, 2, 9},
		{1, 2, 2, 11},
		{1, 2, 2, 11, 3},
		{1, 2, 2, 13},
		{1, 2, 2, 13, 4},
		{1, 2, 2, 9, 2, 5, 1},
		{1, 2, 2, 9, 2, 6, 1},
		{1, 2, 2, 9, 2, 6, 1, 2, 5, 1, 5, 1},
	} {
		last := len(path) - 1
		_, err := Weigh(Proto{}, nest(bytes.Repeat(nest(nil, path[last]), n), path[:last]...), roomy)
		require.ErrorIs(t, err, ErrTooLarge, path)
	}
	for _, form := range []string{
		`{"resourceSpans":[%s]}`, `{"resource_spans":[{"scope_spans":[%s]}]}`, `{"resource\u0053pans":[%s]}`,
		`{"resourceSpans":[{"scopeSpans":[{"spans":[%s]}]}]}`, `{"resourceSpans":[{"deprecatedScopeSpans":[{"spans":[%s]}]}]}`,
		`{"resourceSpans":[{"resource":{"attributes":[%s]}}]}`, ` { "resourceSpans" : [ {"scopeSpans":[{"spans":[{"links":[%s]}]}]} ] } `,
	} {
		for _, entry := range []string{"{}", "null"} {
			_, err := Weigh(JSON{}, fmt.Appendf(nil, form, strings.Repeat(entry+",", n)+entry), roomy)
			require.ErrorIs(t, err, ErrTooLarge, form)
		}
	}
}

func TestALargeResourceIsChargedToEachOfItsSpans(t *testing.T) {
	resource, spans := nest(make([]byte, 1<<20), 1, 1, 1), nest(bytes.Repeat(nest(nil, 2), 1000), 2)
	_, err := Weigh(Proto{}, nest(append(resource, spans...), 1), roomy)
	assert.ErrorContains(t, err, "decoded, it would take more than 512 MiB")
}

func FuzzCutKeepsWhatTheDecoderSees(f *testing.F) {
	for _, codec := range codecs {
		request, err := codec.MarshalTraces(randomTraces(rand.New(rand.NewPCG(3, 4))))
		require.NoError(f, err)
		f.Add(request)
		f.Add(request[:len(request)/2])
	}
	for _, text := range []string{"", "null", "1", `{"resourceSpans":[1,null,"",[]]}`, `{"resourceSpans":null}`, "\x0b\x0c"} {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, request []byte) {
		for format, codec := range codecs {
			if _, err := Weigh(format, request, roomy); err != nil {
				continue
			}
			whole, err := codec.UnmarshalTraces(request)
			spans := 0
			cutErr := Cut(format, request, 1, func(piece []byte, _ int) error {
				td, err := codec.UnmarshalTraces(piece)
				if err == nil {
					spans += td.SpanCount()
				}
				return err
			})
			if err == nil && cutErr == nil {
				require.GreaterOrEqual(t, spans, whole.SpanCount())
			}
		}
	})
}

// BenchmarkWeigh sets the scan beside the decoding that follows it.
func BenchmarkWeigh(b *testing.B) {
	td := spantest.Joined(spantest.Load(b, "litellm-1.82.6-otel"))
	for format, codec := range codecs {
		request, err := codec.MarshalTraces(td)
		require.NoError(b, err)
		for name, step := range map[string]func() error{
			"weigh":  func() error { _, err := Weigh(format, request, roomy); return err },
			"decode": func() error { _, err := codec.UnmarshalTraces(request); return err },
		} {
			b.Run(fmt.Sprintf("%T/%s", format, name), func(b *testing.B) {
				b.SetBytes(int64(len(request)))
				for b.Loop() {
					require.NoError(b, step())
				}
			})
		}
	}
}
