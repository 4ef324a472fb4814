package gcpace

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestASmallHeapMayGrowToTheFloorAndALargeOneByAShare(t *testing.T) {
	for liveMiB, want := range map[uint64]int{0: 500, 16: 500, 32: 200, 48: 100, 200: 70, 640: 50, 4000: 30} {
		assert.Equal(t, want, percent([]uint64{liveMiB << 20}), "%d MiB", liveMiB)
	}
}

func TestAHeapThatSwingsKeepsOneGoal(t *testing.T) {
	const low, high = 100 << 20, 200 << 20
	assert.Equal(t, 30, percent([]uint64{low, high}))
	assert.Equal(t, 160, percent([]uint64{high, low}))
	assert.Equal(t, 290, percent([]uint64{100 * high, low}))
}
