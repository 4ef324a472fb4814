package sighting

import (
	"encoding/binary"
	"time"

	"github.com/cespare/xxhash/v2"
)

// SourceSpendLog is a row of LiteLLM's spend logs. Its role is that of a call.
const SourceSpendLog Source = "spend_log"

// RowID returns the key of a spend-log row. A row belongs to no trace, so the
// trace id stays empty, and the place of the span id holds a hash of the row's primary key.
func RowID(requestID string, start, end time.Time) ID {
	id := ID{Start: start.UnixNano(), End: max(start.UnixNano(), end.UnixNano())}
	binary.BigEndian.PutUint64(id.Span[:], xxhash.Sum64String(requestID))
	return id
}

// IsRow reports whether the sighting came from the spend logs and not from a span.
func (s *Sighting) IsRow() bool { return s.Source == SourceSpendLog }
