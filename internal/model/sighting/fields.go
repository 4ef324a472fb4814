package sighting

import "github.com/gputoll/gputoll/internal/model/attr"

// The fields of sighting.proto. These lists drive both encoding and decoding, and a test holds them to that file.

// callerTexts are the caller's text dimensions. An entry here is also all that it takes for
// one to be read from spans, merged between reports, stamped on spans and let through llm_redact.
var callerTexts = []callerText{
	{2, attr.Team, func(c *Caller) *string { return &c.Team }},
	{3, attr.TeamAlias, func(c *Caller) *string { return &c.TeamAlias }},
	{4, attr.Key, func(c *Caller) *string { return &c.Key }},
	{5, attr.KeyAlias, func(c *Caller) *string { return &c.KeyAlias }},
	{6, attr.KeyOwner, func(c *Caller) *string { return &c.KeyOwner }},
	{7, attr.EndUser, func(c *Caller) *string { return &c.EndUser }},
	{8, attr.Session, func(c *Caller) *string { return &c.Session }},
	{9, attr.TraceName, func(c *Caller) *string { return &c.TraceName }},
	{10, attr.Organization, func(c *Caller) *string { return &c.Organization }},
}

var callerMessage = func() *message[Caller] {
	fields := []field[Caller]{{number: 1, texts: func(c *Caller) *[]string { return &c.Tags }}}
	for _, text := range callerTexts {
		fields = append(fields, field[Caller]{number: text.number, text: text.of})
	}
	return newMessage(fields)
}()

var sightingMessage = newMessage([]field[Sighting]{
	{number: 1, id: func(s *Sighting) []byte { return s.Trace[:] }},
	{number: 2, id: func(s *Sighting) []byte { return s.Span[:] }},
	{number: 3, integer: func(s *Sighting) *int64 { return &s.Start }},
	{number: 4, integer: func(s *Sighting) *int64 { return &s.End }},
	{number: 5, id: func(s *Sighting) []byte { return s.Parent[:] }},
	{number: 6, text: func(s *Sighting) *string { return (*string)(&s.Role) }},
	{number: 7, text: func(s *Sighting) *string { return (*string)(&s.Source) }},
	{number: 8, text: func(s *Sighting) *string { return &s.ResponseID }},
	{number: 9, text: func(s *Sighting) *string { return &s.CallID }},
	{number: 10, text: func(s *Sighting) *string { return &s.Model }},
	{number: 11, text: func(s *Sighting) *string { return &s.Service }},
	{number: 12, text: func(s *Sighting) *string { return &s.Replica }},
	{number: 13, nested: nest(callerMessage, func(s *Sighting) *Caller { return &s.Caller })},
	{number: 14, integer: func(s *Sighting) *int64 { return &s.Tokens.Input }},
	{number: 15, integer: func(s *Sighting) *int64 { return &s.Tokens.Output }},
	{number: 16, integer: func(s *Sighting) *int64 { return &s.Tokens.Cached }},
	{number: 17, integer: func(s *Sighting) *int64 { return &s.Tokens.Reasoning }},
	{number: 18, integer: func(s *Sighting) *int64 { return &s.Choices }},
	{number: 19, integer: func(s *Sighting) *int64 { return (*int64)(&s.Timings.Queue) }},
	{number: 20, integer: func(s *Sighting) *int64 { return (*int64)(&s.Timings.FirstToken) }},
	{number: 21, integer: func(s *Sighting) *int64 { return (*int64)(&s.Timings.Prefill) }},
	{number: 22, integer: func(s *Sighting) *int64 { return (*int64)(&s.Timings.Decode) }},
	{number: 23, flag: func(s *Sighting) *bool { return &s.Failed }},
	{number: 24, text: func(s *Sighting) *string { return &s.ErrorType }},
	{number: 25, flag: func(s *Sighting) *bool { return &s.Stream }},
	{number: 26, flag: func(s *Sighting) *bool { return &s.CacheHit }},
	{number: 27, text: func(s *Sighting) *string { return &s.LiteLLMTraceID }},
	{number: 28, text: func(s *Sighting) *string { return &s.PublicModel }},
	{number: 29, text: func(s *Sighting) *string { return &s.Provider }},
	{number: 30, integer: func(s *Sighting) *int64 { return (*int64)(&s.GatewayCost) }},
	{number: 31, flag: func(s *Sighting) *bool { return &s.GatewayZero }},
	{number: 32, text: func(s *Sighting) *string { return (*string)(&s.SetAside) }},
	{number: 33, flag: func(s *Sighting) *bool { return &s.Truncated }},
	{number: 34, text: func(s *Sighting) *string { return (*string)(&s.Work) }},
	{number: 35, text: func(s *Sighting) *string { return &s.Endpoint }},
	{number: 36, flag: func(s *Sighting) *bool { return &s.Messages }},
	{number: 37, flag: func(s *Sighting) *bool { return &s.FromCache }},
})

// batchSightings is the number of Batch's only field.
const batchSightings = 1
