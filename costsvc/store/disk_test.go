package store_test

import (
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
)

func TestPruningGivesTheSpaceBack(t *testing.T) {
	cfg := embedded.config(t)
	books := ledgertest.On(open(t, cfg))
	size := func() int64 {
		require.NoError(t, books.Prune(t.Context(), time.Unix(0, 0)), "which also empties the log into the file")
		return embedded.diskBytes(t, cfg)
	}
	record(t, books, scattered(rand.New(rand.NewPCG(1, 17)), 4000, 10*time.Minute)...)
	full := size()
	require.NoError(t, books.Prune(t.Context(), monthEnd.Add(time.Hour)))
	require.Less(t, size(), full/5)
}

func TestForgettingLeavesNoCopyInTheFiles(t *testing.T) {
	cfg := embedded.config(t)
	books, random := ledgertest.On(open(t, cfg)), rand.New(rand.NewPCG(1, 18))
	contents := func() (all string) {
		files, err := filepath.Glob(cfg.LedgerFile() + "*")
		require.NoError(t, err)
		for _, file := range files {
			data, err := os.ReadFile(file)
			require.NoError(t, err)
			all += string(data)
		}
		return all
	}
	for range 5 {
		record(t, books, forgettable(random, 300)...)
	}
	for _, name := range []string{"end_user", "user"} {
		require.Contains(t, contents(), "CANARY")
		_, err := books.Forget(t.Context(), requestlog.Named(name), []string{person})
		require.NoError(t, err)
	}
	require.NotContains(t, contents(), "CANARY")
}
