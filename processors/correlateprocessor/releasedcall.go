package correlateprocessor

import (
	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/gputoll/gputoll/internal/disk/wire"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// releasedCall is what is remembered of one release of a call.
type releasedCall struct {
	// Lead is the exported call span, or the engine span that stood alone, and Parent is its parent.
	Lead   sighting.Ref
	Parent pcommon.SpanID
	// Reported is set when Lead is a gateway's call span.
	Reported bool
	Carried  sighting.Tokens
	Caller   sighting.Caller
	// Environment is that of the call span, and EnvironmentKey the attribute in which its engine spans get it.
	EnvironmentKey, Environment string
	// batch has the sightings of the released spans, which stay encoded because they are rarely needed again.
	// A call that was stored in format version 1 has v1Records instead.
	batch, v1Records string
}

func (r *releasedCall) sightings() ([]*sighting.Sighting, error) {
	if r.batch == "" {
		return sighting.DecodeV1(r.v1Records)
	}
	return sighting.DecodeBatchString(r.batch)
}

// storedCall is a releasedCall in the log.
type storedCall struct {
	*releasedCall
	// caller is protobuf. v1Caller is only ever read.
	caller   string
	v1Caller sighting.Caller
}

// Fields implements wire.Record.
func (s *storedCall) Fields(c *wire.Codec) {
	c.ID(s.Lead.Trace[:])
	c.ID(s.Lead.Span[:])
	c.ID(s.Parent[:])
	c.Bool(&s.Reported)
	s.Carried.Fields(c)
	s.v1Caller.Fields(c)
	c.String(&s.v1Records)
	c.String(&s.caller)
	c.String(&s.batch)
	c.String(&s.EnvironmentKey)
	c.String(&s.Environment)
}

// callEncoder reuses its buffers. The zero value is ready.
type callEncoder struct {
	codec  wire.Codec
	caller []byte
	stored storedCall
}

func (e *callEncoder) append(dst []byte, call *releasedCall) []byte {
	e.caller = sighting.AppendCaller(e.caller[:0], &call.Caller)
	e.stored = storedCall{releasedCall: call, caller: string(e.caller)}
	return e.codec.Append(dst, &e.stored)
}

// nextCall decodes the first call of data and returns the rest.
func nextCall(data string) (*releasedCall, string, error) {
	stored := storedCall{releasedCall: new(releasedCall)}
	rest, err := new(wire.Codec).Next(data, &stored)
	if err != nil {
		return nil, "", err
	}
	stored.Caller = stored.v1Caller
	return stored.releasedCall, rest, stored.Caller.Decode(stored.caller)
}
