package samplingprocessor

import (
	"errors"
	"sync"

	"go.opentelemetry.io/collector/pdata/pcommon"

	"github.com/gputoll/gputoll/internal/disk/seglog"
)

// keptTrace is a trace that is kept from now on. In the log it is the id and one byte for partial.
type keptTrace struct {
	id      pcommon.TraceID
	partial bool
}

const keptRecordLen = len(pcommon.TraceID{}) + 1

// keptSet remembers kept traces in two generations, the older of which is dropped whole.
// A trace that is still in use is copied to the newer one.
type keptSet struct {
	generationSize int

	mu                sync.Mutex
	current, previous map[pcommon.TraceID]bool
	// log is nil when the set is in memory only.
	log *seglog.Log
}

func newKeptSet(capacity int) *keptSet {
	return &keptSet{generationSize: capacity / 2, current: make(map[pcommon.TraceID]bool)}
}

func (k *keptSet) open(dir string) (err error) {
	k.log, err = seglog.Open(dir, seglog.Options{Visit: func(_ seglog.Position, record []byte) {
		for ; len(record) >= keptRecordLen; record = record[keptRecordLen:] {
			k.put(keptTrace{pcommon.TraceID(record), record[keptRecordLen-1] != 0})
		}
	}})
	if err != nil {
		return err
	}
	return k.trim()
}

func (k *keptSet) close() error {
	if k.log == nil {
		return nil
	}
	return k.log.Close()
}

func (k *keptSet) lookUp(id pcommon.TraceID) (partial, kept bool) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if partial, kept = k.current[id]; !kept {
		partial, kept = k.previous[id]
	}
	return partial, kept
}

func (k *keptSet) put(trace keptTrace) (newGeneration bool) {
	if newGeneration = len(k.current) >= k.generationSize; newGeneration {
		k.previous, k.current = k.current, make(map[pcommon.TraceID]bool)
	}
	k.current[trace.id] = trace.partial
	return newGeneration
}

func (k *keptSet) add(traces []keptTrace) error {
	k.mu.Lock()
	defer k.mu.Unlock()
	var record []byte
	var aged bool
	for _, trace := range traces {
		if _, known := k.current[trace.id]; known {
			continue
		}
		aged = k.put(trace) || aged
		if record = append(append(record, trace.id[:]...), 0); trace.partial {
			record[len(record)-1] = 1
		}
	}
	if k.log == nil || len(record) == 0 {
		return nil
	}
	var err error
	if aged {
		k.log.Seal()
		err = k.trim()
	}
	_, appendErr := k.log.Append(record)
	return errors.Join(err, appendErr)
}

// trim removes the segments that hold only forgotten traces.
func (k *keptSet) trim() error {
	// A record of one trace takes about twice its payload.
	needed := int64(2 * k.generationSize * 2 * keptRecordLen)
	segments := k.log.Sealed()
	for i := len(segments) - 1; i >= 0; i-- {
		if needed > 0 {
			needed -= k.log.Size(segments[i])
		} else if err := k.log.Remove(segments[i]); err != nil {
			return err
		}
	}
	return nil
}
