package diskspace

import (
	"math"
	"path/filepath"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAReadingIsReusedUntilItIsStale(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var reads int64
		free := cached(func() (int64, error) { reads++; return reads, nil })
		require.Equal(t, []int64{1, 1}, []int64{free(), free()})
		time.Sleep(maxAge)
		require.EqualValues(t, 2, free())
	})
}

func TestOnlyADiskThatCanBeReadIsShort(t *testing.T) {
	dir := t.TempDir()
	require.EqualValues(t, math.MaxInt64, Of(filepath.Join(dir, "missing"))())
	require.Positive(t, Of(dir)())
	require.Less(t, Of(dir)(), int64(math.MaxInt64))
}
