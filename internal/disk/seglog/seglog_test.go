package seglog

import (
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func open(t *testing.T, dir string) (log *Log, records []string) {
	t.Helper()
	log, err := Open(dir, Options{Visit: func(_ Position, payload []byte) { records = append(records, string(payload)) }})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, log.Close()) })
	return log, records
}

func write(t *testing.T, log *Log, record string) Position {
	t.Helper()
	at, err := log.Append([]byte(record))
	require.NoError(t, err)
	return at
}

func TestSegments(t *testing.T) {
	dir := t.TempDir()
	log, _ := open(t, dir)
	log.sync = true
	first := write(t, log, "first")
	assert.Empty(t, log.Sealed())
	log.Seal()
	second := write(t, log, "second")
	assert.Equal(t, []Segment{first.Segment}, log.Sealed())

	part := make([]byte, 3)
	require.NoError(t, log.ReadAt(part, Position{second.Segment, second.Offset + 1}))
	assert.Equal(t, "eco", string(part))
	require.NoError(t, log.Remove(first.Segment))
	require.Error(t, log.ReadAt(part, first))

	reopened, records := open(t, dir)
	assert.Equal(t, []string{"second"}, records)
	assert.Greater(t, write(t, reopened, "third").Segment, second.Segment)
}

func TestNewerFormatIsRefused(t *testing.T) {
	log, _ := open(t, t.TempDir())
	require.NoError(t, os.WriteFile(log.path(1), append([]byte(magic), version+1, ^byte(version+1)), 0o600))
	_, err := Open(log.dir, Options{})
	assert.ErrorContains(t, err, "format version 2")
}

func FuzzDamageCostsOnlyTheRecordItTouches(f *testing.F) {
	for at := range uint(70) {
		f.Add(at, byte(0x80), at%3 == 0)
	}
	f.Fuzz(func(t *testing.T, at uint, flip byte, cut bool) {
		written := []string{"first", "a" + marker + "inside", "last"}
		log, _ := open(t, t.TempDir())
		var positions []Position
		for _, record := range written {
			positions = append(positions, write(t, log, record))
		}
		data, err := os.ReadFile(log.path(1))
		require.NoError(t, err)
		damage := int(at % uint(len(data)))
		if data[damage] ^= flip; cut {
			data = data[:damage]
		}
		require.NoError(t, os.WriteFile(log.path(1), data, 0o600))

		want := slices.DeleteFunc(slices.Clone(written), func(record string) bool {
			start := int(positions[slices.Index(written, record)].Offset)
			return damage < start+len(record) && (cut || (flip != 0 && damage >= start-recordHeader))
		})
		_, records := open(t, log.dir)
		assert.ElementsMatch(t, want, records)
	})
}
