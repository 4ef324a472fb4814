package sighting

import (
	"errors"
	"fmt"
	"slices"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/gputoll/gputoll/internal/disk/wire"
)

const (
	// Route is where the cost service accepts batches.
	Route = "/api/v1/sightings"
	// ContentType is the media type of a batch.
	ContentType = "application/vnd.gputoll.sightings"
	// MaxBatchBytes is the largest batch that the cost service accepts.
	MaxBatchBytes = 16 << 20
)

// The first byte of a batch is its format version.
const (
	version1 = 1 // see v1.go
	version2 = 2 // see sighting.proto
)

// EncodeBatch returns the format version followed by the Batch of sighting.proto.
// Batches travel and are stored in this form.
func EncodeBatch(sightings []*Sighting) []byte {
	const usualBytes = 256
	batch := EmptyBatch(len(sightings) * usualBytes)
	for _, s := range sightings {
		batch = Append(batch, s)
	}
	return batch
}

// EmptyBatch returns a batch with room for so many bytes of sightings.
func EmptyBatch(room int) []byte { return append(make([]byte, 0, 1+room), version2) }

// Append adds a sighting to a batch that EmptyBatch or EncodeBatch began.
func Append(batch []byte, s *Sighting) []byte {
	return sightingMessage.appendNested(batch, batchSightings, s)
}

// JoinBatches appends the sightings of one batch to another. Their format versions may differ.
func JoinBatches(first, second []byte) ([]byte, error) {
	first, err := upgrade(first)
	if err != nil {
		return nil, err
	}
	if second, err = upgrade(second); err != nil {
		return nil, err
	}
	if cap(first)-len(first) < len(second) { // many are joined in a row, and append would grow by only a quarter
		first = slices.Grow(first, len(first)+len(second))
	}
	return append(first, second[1:]...), nil
}

// upgrade returns the batch in the current format.
func upgrade(batch []byte) ([]byte, error) {
	if len(batch) > 0 && batch[0] == version2 {
		return batch, nil
	}
	sightings, err := DecodeBatch(batch)
	return EncodeBatch(sightings), err
}

// DecodeBatch reads a batch of any format version. It copies the batch once, so the caller may reuse it.
func DecodeBatch(batch []byte) ([]*Sighting, error) { return DecodeBatchString(string(batch)) }

// DecodeBatchString is DecodeBatch without the copy. The sightings share
// memory with the batch, so whoever keeps one keeps that.
func DecodeBatchString(batch string) ([]*Sighting, error) {
	var sightings []*Sighting
	err := decodeEach(batch, func() *Sighting {
		sightings = append(sightings, new(Sighting))
		return sightings[len(sightings)-1]
	})
	if err != nil {
		return nil, err
	}
	return sightings, nil
}

// CheckBatch returns the error that DecodeBatch would, and keeps no sightings.
func CheckBatch(batch []byte) error { return EachInBatch(string(batch), func(*Sighting) {}) }

// EachInBatch decodes one sighting after another into the same place, which visit must not keep.
func EachInBatch(batch string, visit func(*Sighting)) error {
	var s *Sighting
	err := decodeEach(batch, func() *Sighting {
		if s == nil {
			s = new(Sighting)
		} else {
			visit(s)
			*s = Sighting{}
		}
		return s
	})
	if err == nil && s != nil {
		visit(s)
	}
	return err
}

// decodeEach decodes each sighting of the batch into the zero value that next returns.
func decodeEach(batch string, next func() *Sighting) (err error) {
	if batch == "" {
		return errors.New("the batch is empty")
	}
	switch version, records := batch[0], batch[1:]; version {
	case version1:
		var codec wire.Codec
		for records != "" && err == nil {
			records, err = codec.Next(records, next())
		}
	case version2:
		for records != "" && err == nil {
			tag, _, body, rest := nextField(records)
			switch records = rest; tag {
			case 0:
				err = wire.ErrCorrupt
			case protowire.EncodeTag(batchSightings, protowire.BytesType):
				err = sightingMessage.decode(body, next())
			}
		}
	default:
		err = fmt.Errorf("the batch has format version %d and this release reads %d and %d", version, version1, version2)
	}
	return err
}
