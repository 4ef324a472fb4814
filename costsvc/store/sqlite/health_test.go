package sqlite_test

import (
	"crypto/rand"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/alert"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/store/sqlite"
)

func saveRandom(t *testing.T, s *sqlite.Store, size int) error {
	t.Helper()
	data := make([]byte, size)
	_, _ = rand.Read(data)
	return s.SaveAlerts(t.Context(), alert.Saved{Owner: rand.Text(), At: time.Now(), Data: data})
}

// usedLedger has 4 MB in its file and a later write in its log, as a running ledger has.
func usedLedger(t *testing.T) (s *sqlite.Store, dir string) {
	t.Helper()
	dir = t.TempDir()
	_, s = ledgertest.Open(t, dir)
	for range 4 {
		require.NoError(t, saveRandom(t, s, 1<<20))
	}
	_, err := s.Writer.ExecContext(t.Context(), `PRAGMA wal_checkpoint(TRUNCATE)`)
	require.NoError(t, err)
	require.NoError(t, s.MarkCounted(t.Context(), time.Now()))
	require.NoError(t, s.Ping(t.Context()))
	return s, dir
}

func TestPingFailsWhileTheFileIsDamaged(t *testing.T) {
	for name, damage := range map[string]func(whole []byte) []byte{
		"cut in half":       func(whole []byte) []byte { return whole[:len(whole)/2] },
		"cut by two pages":  func(whole []byte) []byte { return whole[:len(whole)-2*4096] },
		"cut within a page": func(whole []byte) []byte { return whole[:len(whole)-100] },
		"cut, and extended by a checkpoint": func(whole []byte) []byte {
			return append(whole[:len(whole)/2:len(whole)/2], make([]byte, len(whole)/2)...)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s, dir := usedLedger(t)
			path := filepath.Join(dir, "ledger.db")
			whole, err := os.ReadFile(path)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(path, damage(whole), 0o600))
			require.ErrorContains(t, s.Ping(t.Context()), "ledger.db is damaged")

			// These are the files that a crash would leave.
			crashed := t.TempDir()
			require.NoError(t, os.CopyFS(crashed, os.DirFS(dir)))
			restarted, err := sqlite.Open(t.Context(), filepath.Join(crashed, "ledger.db"))
			if err == nil {
				defer restarted.Close()
				err = restarted.Ping(t.Context())
			}
			require.Regexp(t, "ledger.db is damaged|malformed", err)

			require.NoError(t, os.WriteFile(path, whole, 0o600))
			require.NoError(t, s.Ping(t.Context()))
		})
	}
}

func TestPingFailsWhileTheFileIsGone(t *testing.T) {
	s, dir := usedLedger(t)
	path := filepath.Join(dir, "ledger.db")
	require.NoError(t, os.Rename(path, path+".moved"))
	require.ErrorIs(t, s.Ping(t.Context()), os.ErrNotExist)
	require.NoError(t, os.Rename(path+".moved", path))
	require.NoError(t, s.Ping(t.Context()))
}

func TestPingTakesBlankFreePagesForHealthy(t *testing.T) {
	s, _ := usedLedger(t)
	// More than one page of the free list holds.
	require.NoError(t, saveRandom(t, s, 8<<20))
	for _, statement := range []string{`PRAGMA secure_delete = on`, `DELETE FROM alert_states`, `PRAGMA wal_checkpoint(TRUNCATE)`} {
		_, err := s.Writer.ExecContext(t.Context(), statement)
		require.NoError(t, err)
		require.NoError(t, s.Ping(t.Context()))
	}
}

func BenchmarkPing(b *testing.B) {
	_, s := ledgertest.Open(b, b.TempDir())
	for range 256 {
		_, err := s.Writer.ExecContext(b.Context(), `INSERT INTO alert_states VALUES (hex(randomblob(8)), 0, randomblob(1 << 20))`)
		require.NoError(b, err)
	}
	for b.Loop() {
		require.NoError(b, s.Ping(b.Context()))
	}
}
