package api

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/gputoll/gputoll/costsvc/internal/csvstream"
	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger"
)

// A dimension needs no field in Request or UsageRow. One that lacks it is a label, which JSON shows beside the fields.
var (
	requestColumns, usageColumns = csvstream.ColumnsOf[Request](), csvstream.ColumnsOf[UsageRow]()
	requestFields, usageFields   = csvstream.Names(requestColumns), csvstream.Names(usageColumns)

	// The outcome is left out, so that the requests that an earlier release stored read as they did.
	requestLabels = requestlog.Where(func(f *requestlog.Field) bool {
		return f.Dimension && f.Name != "outcome" && !slices.Contains(requestFields, f.Name)
	})
)

// marshalLabelled writes a struct, which always has fields, and its labels as one object.
func marshalLabelled[T any](fields *T, labels map[string]string) ([]byte, error) {
	object, err := json.Marshal(fields)
	if err != nil || len(labels) == 0 {
		return object, err
	}
	more, err := json.Marshal(labels)
	if err != nil {
		return nil, err
	}
	object[len(object)-1] = ','
	return append(object, more[1:]...), nil
}

// unmarshalLabelled takes any other text for a label, so that a client shows the dimensions of a newer service.
func unmarshalLabelled[T any](data []byte, fields *T, names []string) (labels map[string]string, err error) {
	var members map[string]json.RawMessage
	if err := json.Unmarshal(data, &members); err != nil {
		return nil, err
	}
	for name, member := range members {
		var text *string
		if !slices.Contains(names, name) && json.Unmarshal(member, &text) == nil && text != nil {
			if labels == nil {
				labels = make(map[string]string)
			}
			labels[name] = *text
		}
	}
	return labels, json.Unmarshal(data, fields)
}

// MarshalJSON implements json.Marshaler.
func (r Request) MarshalJSON() ([]byte, error) {
	type fields Request
	return marshalLabelled((*fields)(&r), r.Labels)
}

// UnmarshalJSON implements json.Unmarshaler.
func (r *Request) UnmarshalJSON(data []byte) (err error) {
	type fields Request
	r.Labels, err = unmarshalLabelled(data, (*fields)(r), requestFields)
	return err
}

// MarshalJSON implements json.Marshaler.
func (r UsageRow) MarshalJSON() ([]byte, error) {
	type fields UsageRow
	labels := make(map[string]string)
	for label := r.labels; label != nil; label = label.next {
		if label.value != nil {
			labels[string(label.group)] = *label.value
		}
	}
	return marshalLabelled((*fields)(&r), labels)
}

// UnmarshalJSON implements json.Unmarshaler.
func (r *UsageRow) UnmarshalJSON(data []byte) error {
	type fields UsageRow
	labels, err := unmarshalLabelled(data, (*fields)(r), usageFields)
	r.labels = nil
	for _, name := range slices.Sorted(maps.Keys(labels)) {
		*r.Label(ledger.Group(name)) = new(labels[name])
	}
	return err
}
