package correlateprocessor

import (
	"cmp"
	"iter"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gputoll/gputoll/internal/disk/seglog"
)

// Batches rest in the log as OTLP protobuf. This file finds each span's bytes in
// a batch and builds new batches from them, so a held span costs no memory.

const (
	fieldResourceSpans protowire.Number = 1
	fieldScopeSpans    protowire.Number = 2
	fieldSpans         protowire.Number = 2
)

// envelope is the encoded resource and scope that the spans of one ScopeSpans share.
type envelope struct {
	resource, scope string
}

// extent is a stretch of an encoded batch.
type extent struct {
	offset, length int
}

// split returns the stretches of the message's repeated field, tags included, and its other fields.
func split(batch []byte, message extent, repeated protowire.Number) (items []extent, rest string) {
	var others []byte
	for at, end := message.offset, message.offset+message.length; at < end; {
		number, _, length := protowire.ConsumeField(batch[at:end])
		if length < 0 {
			break
		}
		if number == repeated {
			items = append(items, extent{at, length})
		} else {
			others = append(others, batch[at:at+length]...)
		}
		at += length
	}
	return items, string(others)
}

// body takes the tag and the length off a field.
func body(batch []byte, field extent) extent {
	_, _, tagLen := protowire.ConsumeTag(batch[field.offset:])
	length, lengthLen := protowire.ConsumeVarint(batch[field.offset+tagLen:])
	return extent{field.offset + tagLen + lengthLen, int(length)}
}

// spanExtents yields the spans of a well-formed batch in the order in which pdata lists them.
func spanExtents(batch []byte) iter.Seq2[*envelope, extent] {
	return func(yield func(*envelope, extent) bool) {
		resources, _ := split(batch, extent{0, len(batch)}, fieldResourceSpans)
		for _, resourceSpans := range resources {
			scopes, resource := split(batch, body(batch, resourceSpans), fieldScopeSpans)
			for _, scopeSpans := range scopes {
				spans, scope := split(batch, body(batch, scopeSpans), fieldSpans)
				shared := &envelope{resource, scope}
				for _, span := range spans {
					if !yield(shared, span) {
						return
					}
				}
			}
		}
	}
}

// readBatch builds a batch of held spans. It reorders spans to the order that they have in the batch.
func readBatch(log *seglog.Log, spans []*heldSpan) ([]byte, error) {
	slices.SortFunc(spans, func(a, b *heldSpan) int {
		if a.envelope != b.envelope && *a.envelope != *b.envelope {
			return cmp.Or(cmp.Compare(a.envelope.resource, b.envelope.resource), cmp.Compare(a.envelope.scope, b.envelope.scope))
		}
		return cmp.Or(cmp.Compare(a.at.Segment, b.at.Segment), cmp.Compare(a.at.Offset, b.at.Offset))
	})
	var batch []byte
	for len(spans) > 0 {
		shared, count, spanBytes := spans[0].envelope, 0, 0
		for ; count < len(spans) && (spans[count].envelope == shared || *spans[count].envelope == *shared); count++ {
			spanBytes += int(spans[count].length)
		}
		scopeLen := len(shared.scope) + spanBytes
		resourceLen := len(shared.resource) + protowire.SizeTag(fieldScopeSpans) + protowire.SizeBytes(scopeLen)
		batch = slices.Grow(batch, protowire.SizeTag(fieldResourceSpans)+protowire.SizeBytes(resourceLen))
		batch = append(appendField(batch, fieldResourceSpans, resourceLen), shared.resource...)
		batch = append(appendField(batch, fieldScopeSpans, scopeLen), shared.scope...)
		var err error
		if batch, err = appendSpans(batch, log, spans[:count]); err != nil {
			return nil, err
		}
		spans = spans[count:]
	}
	return batch, nil
}

func appendField(batch []byte, number protowire.Number, length int) []byte {
	return protowire.AppendVarint(protowire.AppendTag(batch, number, protowire.BytesType), uint64(length))
}

// appendSpans reads neighbours in one go. The batch must have room for them.
func appendSpans(batch []byte, log *seglog.Log, spans []*heldSpan) ([]byte, error) {
	for i := 0; i < len(spans); {
		from, length := spans[i].at, uint32(0)
		for ; i < len(spans) && spans[i].at == (seglog.Position{Segment: from.Segment, Offset: from.Offset + length}); i++ {
			length += spans[i].length
		}
		start := len(batch)
		batch = batch[:start+int(length)]
		if err := log.ReadAt(batch[start:], from); err != nil {
			return nil, err
		}
	}
	return batch, nil
}
