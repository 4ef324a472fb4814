package edgequeue

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
)

func TestAQueuedBatchKeepsItsTime(t *testing.T) {
	item, err := queueEncoding{}.Marshal(t.Context(), &Batch{First: 7, Last: 7, Spans: 1, Body: []byte("a")})
	require.NoError(t, err)
	assert.Equal(t, "\x01\x05\x07\x07\x01\x01a", string(item), "the stored format")
	_, read, err := queueEncoding{}.Unmarshal(item)
	require.NoError(t, err)
	merged, err := read.MergeSplit(t.Context(), 0, exporterhelper.RequestSizerTypeBytes, &Batch{First: 9, Last: 9, Spans: 2, Body: []byte("b")})
	require.NoError(t, err)
	assert.Equal(t, &Batch{First: 7, Last: 9, Spans: 3, Body: []byte("ab")}, merged[0])
}
