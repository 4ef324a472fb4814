package storageextension

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"sync"

	"go.opentelemetry.io/collector/extension/xextension/storage"
	"google.golang.org/protobuf/encoding/protowire"
)

// exporterhelper's queue keeps items under their index, and a PersistentMetadata message under metadataKey.
// Neither is public API, so probeQueue tries both at every start.
const (
	metadataKey = "qmv0"

	fieldItems, fieldBytes, fieldReadIndex, fieldWriteIndex protowire.Number = 1, 2, 3, 4

	// itemKey is an item's key in the store: its place in the order, and its sizes.
	itemKey = "item %d %d %d"
)

type sizes struct{ items, bytes int64 }

// queue is the store as exporterhelper's queue sees it. It stores only the items, and derives the metadata from them
// when it opens, as a queue without gaps and with nothing in flight. Stored metadata would lose items in three ways:
//   - At start-up, exporterhelper deletes the items in flight and only then writes them back.
//   - It writes the metadata with every read, and drops the item if that fails, as on a full disk.
//   - Without the newest metadata, it overwrites or never reads the items that the older one does not know.
type queue struct {
	batcher

	queueMu  sync.Mutex
	metadata []byte
	// stored maps exporterhelper's keys to the store's.
	stored map[string]string
}

func newQueue(s batcher, keys iter.Seq[string]) *queue {
	type item struct {
		key   string
		place uint64
	}
	var items []item
	var total sizes
	for key := range keys {
		var place uint64
		var size sizes
		if _, err := fmt.Sscanf(key, itemKey, &place, &size.items, &size.bytes); err == nil {
			items, total = append(items, item{key, place}), sizes{total.items + size.items, total.bytes + size.bytes}
		}
	}
	q := &queue{batcher: s, stored: make(map[string]string, len(items))}
	if len(items) == 0 {
		return q
	}
	slices.SortFunc(items, func(a, b item) int { return cmp.Compare(a.place, b.place) })
	count := uint64(len(items))
	write := max(items[count-1].place+1, count)
	for i, item := range items {
		q.stored[strconv.FormatUint(write-count+uint64(i), 10)] = item.key
	}
	add := func(field protowire.Number, value uint64) {
		q.metadata = protowire.AppendFixed64(protowire.AppendTag(q.metadata, field, protowire.Fixed64Type), value)
	}
	add(fieldItems, uint64(total.items))
	add(fieldBytes, uint64(total.bytes))
	add(fieldReadIndex, write-count)
	add(fieldWriteIndex, write)
	return q
}

func parseSizes(metadata []byte) (s sizes) {
	for len(metadata) > 0 {
		field, kind, length := protowire.ConsumeField(metadata)
		if length < 0 {
			break
		}
		if kind == protowire.Fixed64Type {
			value, _ := protowire.ConsumeFixed64(metadata[length-8:])
			switch field {
			case fieldItems:
				s.items = int64(value)
			case fieldBytes:
				s.bytes = int64(value)
			}
		}
		metadata = metadata[length:]
	}
	return s
}

func (q *queue) Batch(ctx context.Context, ops ...*storage.Operation) error {
	q.queueMu.Lock()
	defer q.queueMu.Unlock()
	var outer, inner []*storage.Operation
	var growth *sizes
	for _, op := range ops {
		if op.Key == metadataKey && op.Type == storage.Get {
			op.Value = bytes.Clone(q.metadata)
			continue
		}
		if op.Key == metadataKey {
			// This holds even if the batch fails, since exporterhelper does not roll back either.
			before, after := parseSizes(q.metadata), parseSizes(op.Value)
			q.metadata, growth = bytes.Clone(op.Value), &sizes{max(after.items-before.items, 0), max(after.bytes-before.bytes, 0)}
			continue
		}
		if op.Type == storage.Set && growth != nil && q.stored[op.Key] == "" {
			if place, err := strconv.ParseUint(op.Key, 10, 64); err == nil {
				q.stored[op.Key] = fmt.Sprintf(itemKey, place, growth.items, growth.bytes)
			}
		}
		outer, inner = append(outer, op), append(inner, &storage.Operation{Type: op.Type, Key: cmp.Or(q.stored[op.Key], op.Key), Value: op.Value})
	}
	err := q.batcher.Batch(ctx, inner...)
	for i, op := range outer {
		op.Value = inner[i].Value
		// exporterhelper deletes an item that it could not read. Unmapped, the item stays for the next start.
		if err != nil || op.Type == storage.Delete {
			delete(q.stored, op.Key)
		}
	}
	return err
}
