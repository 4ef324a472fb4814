package kafka

import (
	"encoding/json"

	"github.com/twmb/franz-go/pkg/kgo"
)

const progressHeader = "gputoll-edge"

// Progress says where a record stood in its edge's queue. The record's value is OTLP protobuf, and empty in a heartbeat.
// Its JSON is a stored format. Times are Unix nanoseconds on the edge's clock.
type Progress struct {
	// Edge names one run of one collector.
	Edge string `json:"edge"`
	// First and Last are when the edge received the oldest and the newest of the spans. All before First is in the topic.
	First int64 `json:"first"`
	Last  int64 `json:"last"`
	Sent  int64 `json:"sent"`
}

// Header returns the progress as a record carries it.
func (p Progress) Header() kgo.RecordHeader {
	value, _ := json.Marshal(p) // text and numbers cannot fail
	return kgo.RecordHeader{Key: progressHeader, Value: value}
}

// ProgressOf reports false for the record of another producer.
func ProgressOf(record *kgo.Record) (p Progress, ok bool) {
	for _, header := range record.Headers {
		if header.Key == progressHeader {
			ok = json.Unmarshal(header.Value, &p) == nil && p.Edge != ""
		}
	}
	return p, ok
}
