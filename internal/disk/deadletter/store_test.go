package deadletter

import (
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func numbered(n byte) Letter {
	return Letter{Envelope{Time: time.Unix(int64(n), 0).UTC(), Project: "default", Answer: "two\nlines"}, []byte{n, '\n'}}
}

func TestTheOldestMakeWayAcrossRestartsAndReplays(t *testing.T) {
	dir := Dir(t.TempDir())
	open := func() *Store {
		store, err := Open(string(dir), 3*blockBytes)
		require.NoError(t, err)
		return store
	}
	put := func(store *Store, n byte, wantDropped int) {
		dropped, err := store.Put(numbered(n))
		require.NoError(t, err)
		require.Equal(t, wantDropped, dropped)
	}
	for n := range byte(3) {
		put(open(), n, 0)
	}
	store := open()
	put(store, 3, 1)
	ids, err := dir.IDs()
	require.NoError(t, err)
	require.NoError(t, dir.Remove(ids[2]))
	put(store, 4, 0)
	_, err = store.Put(Letter{Body: make([]byte, 3*blockBytes)})
	require.ErrorIs(t, err, ErrTooLarge)

	ids, err = dir.IDs()
	require.NoError(t, err)
	var kept []Letter
	for _, id := range ids {
		letter, err := dir.Read(id)
		require.NoError(t, err)
		kept = append(kept, letter)
	}
	require.Equal(t, []Letter{numbered(1), numbered(2), numbered(4)}, kept)

	require.NoError(t, os.RemoveAll(string(dir)))
	put(store, 5, 0)
}

func TestEveryFlippedByteAndEveryCutIsNoticed(t *testing.T) {
	data, err := numbered(1).encode()
	require.NoError(t, err)
	for i := range data {
		_, err := decode(data[:i])
		require.Error(t, err)
		data[i] ^= 2
		_, err = decode(data)
		require.Error(t, err)
		data[i] ^= 2
	}
	data[len(magic)]++
	_, err = decode(data)
	require.ErrorContains(t, err, "format 2")
}
