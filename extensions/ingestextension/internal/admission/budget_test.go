package admission

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// hold takes a share, and gives it up when it is evicted.
func hold(t *testing.T, b *Budget, size int) (lease *Lease) {
	lease, err := b.Acquire(t.Context(), size, func() { go lease.Release() })
	require.NoError(t, err)
	return lease
}

func waitFor(t *testing.T, b *Budget, size int) (time.Duration, error) {
	start := time.Now()
	lease, err := b.Acquire(t.Context(), size, nil)
	lease.Release()
	return time.Since(start), err
}

func TestOnlyAsManySlowHoldersAreEvictedAsAWaiterNeeds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(10)
		first, second := hold(t, b, 5), hold(t, b, 5)
		waited, err := waitFor(t, b, 3)
		require.NoError(t, err)
		assert.Equal(t, grace+evictionInterval, waited)
		assert.True(t, first.evicted)
		assert.False(t, second.evicted)
	})
}

func TestAHolderThatProgressesOrHasItsBodyIsNotEvicted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(10)
		hold(t, b, 5).Progress(10 * minRate)
		hold(t, b, 5).Keep(4)
		waited, err := waitFor(t, b, 2)
		require.ErrorIs(t, err, ErrBusy)
		assert.Equal(t, maxWait, waited)
		waited, err = waitFor(t, b, 1)
		require.NoError(t, err)
		assert.Zero(t, waited)
	})
}

func TestTheSmallestWaiterIsFirstAndOfEqualsTheNewest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(10)
		all, served := hold(t, b, 10), make(chan int, 3)
		for i, size := range []int{6, 6, 9} {
			go func() {
				lease, err := b.Acquire(t.Context(), size, nil)
				assert.NoError(t, err)
				served <- i
				lease.Release()
			}()
			synctest.Wait()
		}
		all.Release()
		assert.Equal(t, []int{1, 0, 2}, []int{<-served, <-served, <-served})
	})
}
