package sighting

import "github.com/gputoll/gputoll/internal/disk/wire"

// Format version 1 knows a field by its position, and stored records embed these lists in
// longer ones. So nothing in this file may change. New fields go in fields.go.

// DecodeV1 reads records of format version 1, without the version byte. The sightings share the memory of records.
func DecodeV1(records string) ([]*Sighting, error) { return wire.Decode[Sighting](records) }

// EncodeV1Batch is EncodeBatch for a cost service that reads only format version 1. It leaves out the newer fields.
func EncodeV1Batch(sightings []*Sighting) []byte {
	return append([]byte{version1}, wire.Encode(sightings)...)
}

// Fields implements wire.Record.
func (id *ID) Fields(c *wire.Codec) {
	c.ID(id.Trace[:])
	c.ID(id.Span[:])
	c.Int(&id.Start)
	c.Int(&id.End)
}

// Fields implements wire.Record.
func (t *Tokens) Fields(c *wire.Codec) {
	c.Int(&t.Input)
	c.Int(&t.Cached)
	c.Int(&t.Output)
	c.Int(&t.Reasoning)
}

// Fields implements wire.Record.
func (t *Timings) Fields(c *wire.Codec) {
	c.Duration(&t.Queue)
	c.Duration(&t.FirstToken)
	c.Duration(&t.Prefill)
	c.Duration(&t.Decode)
}

// Fields implements wire.Record.
func (c *Caller) Fields(codec *wire.Codec) {
	codec.String(&c.Team)
	codec.String(&c.TeamAlias)
	codec.String(&c.Key)
	codec.String(&c.KeyAlias)
	codec.String(&c.KeyOwner)
	codec.String(&c.EndUser)
	codec.String(&c.Session)
	codec.String(&c.TraceName)
	codec.Strings(&c.Tags)
}

// Fields implements wire.Record.
func (s *Sighting) Fields(c *wire.Codec) {
	s.ID.Fields(c)
	c.ID(s.Parent[:])
	c.String((*string)(&s.Role))
	c.String((*string)(&s.Source))
	c.String(&s.ResponseID)
	c.String(&s.CallID)
	c.String(&s.Model)
	c.String(&s.Service)
	s.Tokens.Fields(c)
	s.Timings.Fields(c)
	c.Int(&s.Choices)
	c.Bool(&s.Failed)
	c.String(&s.ErrorType)
	c.Bool(&s.Stream)
	c.Bool(&s.CacheHit)
	c.String(&s.LiteLLMTraceID)
	c.String(&s.PublicModel)
	c.String(&s.Provider)
	c.Int((*int64)(&s.GatewayCost))
	s.Caller.Fields(c)
	c.String((*string)(&s.SetAside))
	c.Bool(&s.GatewayZero)
}
