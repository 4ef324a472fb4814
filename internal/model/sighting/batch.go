package sighting

import (
	"errors"
	"fmt"
	"slices"

	"github.com/gputoll/gputoll/internal/disk/wire"
)

const (
	// Route is where the cost service accepts batches.
	Route = "/api/v1/sightings"
	// ContentType is the media type of a batch.
	ContentType = "application/vnd.gputoll.sightings"
	// MaxBatchBytes is the largest batch that the cost service accepts.
	MaxBatchBytes = 16 << 20

	formatVersion = 1
	usualBytes    = 200
)

// EncodeBatch returns a format version followed by the sightings' records.
// Batches travel and rest in the queue in this form.
func EncodeBatch(sightings []*Sighting) []byte {
	out := EmptyBatch(len(sightings) * usualBytes)
	var codec wire.Codec
	for _, s := range sightings {
		out = codec.Append(out, s)
	}
	return out
}

// EmptyBatch returns a batch with room for so many bytes of records to be appended.
func EmptyBatch(room int) []byte { return append(make([]byte, 0, 1+room), formatVersion) }

// JoinBatches appends the sightings of one encoded batch to another.
func JoinBatches(first, second []byte) []byte {
	if cap(first)-len(first) < len(second) { // many are joined in a row, and append would grow by only a quarter
		first = slices.Grow(first, len(first)+len(second))
	}
	return append(first, second[1:]...)
}

// DecodeBatch is the inverse of EncodeBatch.
func DecodeBatch(data []byte) ([]*Sighting, error) {
	records, err := recordsOf(data)
	if err != nil {
		return nil, err
	}
	return wire.Decode[Sighting](records)
}

// CheckBatch returns the error that DecodeBatch would, and keeps no sightings.
func CheckBatch(data []byte) error {
	records, err := recordsOf(data)
	var codec wire.Codec
	var s Sighting
	for records != "" && err == nil {
		s = Sighting{}
		records, err = codec.Next(records, &s)
	}
	return err
}

func recordsOf(data []byte) (string, error) {
	if len(data) == 0 {
		return "", errors.New("the batch is empty")
	}
	if data[0] != formatVersion {
		return "", fmt.Errorf("the batch has format version %d and this release reads %d", data[0], formatVersion)
	}
	return string(data[1:]), nil
}
