package correlateprocessor

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestKeySetHasExactlyWhatWasAdded(t *testing.T) {
	const limit = 10_000
	var set keySet
	for key := spanKey(0); key < limit; key += 2 {
		require.False(t, set.has(key))
		set.add(key)
		set.add(key)
	}
	for key := range spanKey(limit) {
		require.Equal(t, key%2 == 0, set.has(key), key)
	}
}
