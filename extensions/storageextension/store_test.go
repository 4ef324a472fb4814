package storageextension

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/extension/xextension/storage"
	"go.uber.org/zap"

	"github.com/gputoll/gputoll/internal/disk/seglog"
)

func open(t *testing.T, dir string) *store {
	t.Helper()
	s, err := openStore(dir, false, zap.NewNop(), func(int) {})
	require.NoError(t, err)
	log := s.log
	t.Cleanup(func() { _ = log.Close() })
	return s
}

func setFull(s *store, full bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.write = s.log.Append; full {
		s.write = func([]byte) (seglog.Position, error) { return seglog.Position{}, syscall.ENOSPC }
	}
}

func segmentFiles(t *testing.T, pattern string) (names []string, size int64) {
	t.Helper()
	names, err := filepath.Glob(filepath.Join(pattern, "*.log"))
	require.NoError(t, err)
	for _, name := range names {
		info, err := os.Stat(name)
		require.NoError(t, err)
		size += info.Size()
	}
	return names, size
}

func TestTheStoreIsAMapThroughCrashesAndFullDisks(t *testing.T) {
	for seed := range uint64(20) {
		random, dir, model := rand.New(rand.NewPCG(seed, 0)), t.TempDir(), make(map[string][]byte)
		s, full := open(t, dir), false
		for step := range 1500 {
			s.slack = 200
			// The product leaves some keys alone for long.
			key := strconv.Itoa(random.IntN(5) * random.IntN(6))
			switch n := random.IntN(100); {
			case n < 40:
				value := bytes.Repeat([]byte{byte(step)}, random.IntN(300))
				get := storage.GetOperation(key)
				err := s.Batch(t.Context(), storage.SetOperation(key, value), get)
				require.Equal(t, full, err != nil)
				if !full {
					model[key] = value
					require.Equal(t, value, get.Value)
				}
			case n < 75:
				require.NoError(t, client{s}.Delete(t.Context(), key))
				delete(model, key)
			case n < 90:
				s.log.Seal()
			case n < 95:
				full = !full
				setFull(s, full)
			default:
				// Any write takes the waiting deletions along.
				full, model[key] = false, []byte("x")
				setFull(s, false)
				require.NoError(t, client{s}.Set(t.Context(), key, model[key]))
				require.NoError(t, s.log.Close())
				s = open(t, dir)
			}
			require.Len(t, s.index, len(model), "seed %d, step %d", seed, step)
			for key, want := range model {
				got, err := client{s}.Get(t.Context(), key)
				require.NoError(t, err)
				require.Equal(t, want, got, "seed %d, step %d", seed, step)
			}
		}
	}
}

func TestAStragglerDoesNotPinTheDisk(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	s.slack = 10_000
	require.NoError(t, client{s}.Set(t.Context(), "straggler", []byte("old")))
	for i := range 500 {
		require.NoError(t, client{s}.Set(t.Context(), strconv.Itoa(i), make([]byte, 1000)))
		s.log.Seal()
		require.NoError(t, client{s}.Delete(t.Context(), strconv.Itoa(i)))
		_, size := segmentFiles(t, dir)
		require.Less(t, size, int64(15_000))
	}
	require.NoError(t, s.Close(t.Context()))
	s = open(t, dir)
	assert.Len(t, s.index, 1)
	value, err := client{s}.Get(t.Context(), "straggler")
	require.NoError(t, err)
	assert.Equal(t, "old", string(value))
}

func TestDeletingFreesAFullDiskEvenBehindAStraggler(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	for i := range 10 {
		require.NoError(t, client{s}.Set(t.Context(), strconv.Itoa(i), make([]byte, 1000)))
		s.log.Seal()
	}
	setFull(s, true)
	for i := 1; i < 10; i++ {
		require.NoError(t, client{s}.Delete(t.Context(), strconv.Itoa(i)))
	}
	names, _ := segmentFiles(t, dir)
	assert.Len(t, names, 1)
}

func TestDamageAtAnyByteCostsOneRecord(t *testing.T) {
	dir := t.TempDir()
	s := open(t, dir)
	for _, key := range []string{"a", "b", "c"} {
		require.NoError(t, client{s}.Set(t.Context(), key, []byte("value "+key)))
	}
	names, _ := segmentFiles(t, dir)
	whole, err := os.ReadFile(names[0])
	require.NoError(t, err)
	const header = 9
	recordLen := (len(whole) - header) / 3
	reopen := func(data []byte) (keys, damaged int) {
		require.NoError(t, os.WriteFile(names[0], data, 0o600))
		s, err := openStore(dir, false, zap.NewNop(), func(n int) { damaged += n })
		require.NoError(t, err)
		require.NoError(t, s.log.Close())
		return len(s.index), damaged
	}
	for at := header; at < len(whole); at++ {
		flipped := bytes.Clone(whole)
		flipped[at] ^= 0x10
		keys, damaged := reopen(flipped)
		assert.Equal(t, [2]int{2, 1}, [2]int{keys, damaged}, "flipped at %d", at)
		keys, _ = reopen(whole[:at])
		assert.Equal(t, (at-header)/recordLen, keys, "torn at %d", at)
	}
}

func TestDamageAfterOpeningIsNoticed(t *testing.T) {
	dir, damaged := t.TempDir(), 0
	s := open(t, dir)
	s.damaged = func(n int) { damaged += n }
	require.NoError(t, client{s}.Set(t.Context(), "a", []byte("value")))
	names, _ := segmentFiles(t, dir)
	data, err := os.ReadFile(names[0])
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(names[0], bytes.Replace(data, []byte("value"), []byte("valuE"), 1), 0o600))
	value, err := client{s}.Get(t.Context(), "a")
	require.NoError(t, err)
	assert.Nil(t, value)
	assert.Equal(t, 1, damaged)
}

func TestALaterFormatIsRefused(t *testing.T) {
	dir := t.TempDir()
	_, err := open(t, dir).log.Append([]byte{recordVersion + 1})
	require.NoError(t, err)
	_, err = openStore(dir, false, zap.NewNop(), func(int) {})
	require.ErrorContains(t, err, "format version 2")
}

func TestDirectoryNamesAreSafeDistinctAndStable(t *testing.T) {
	seen := make(map[string]bool)
	for _, name := range []string{"a", "A", "../a", "a/b", "a_b", "é", strings.Repeat("x", 900), strings.Repeat("x", 901)} {
		dir := directoryName(component.KindExporter, component.MustNewIDWithName("langfuse", name), "traces")
		assert.Regexp(t, `^[a-zA-Z0-9_-]{1,100}$`, dir)
		assert.False(t, seen[strings.ToLower(dir)])
		seen[strings.ToLower(dir)] = true
	}
	assert.Equal(t, "llm_usage-6cd2ffd06fdf70ec", directoryName(component.KindExporter, component.MustNewID("llm_usage"), "traces"))
}
