package gcpace

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestASmallHeapMayGrowToTheFloorAndALargeOneByAShare(t *testing.T) {
	for liveMiB, want := range map[uint64]int{0: 500, 16: 500, 32: 200, 48: 100, 192: 70, 640: 50, 4096: 35} {
		assert.Equal(t, want, percent(liveMiB<<20), "%d MiB", liveMiB)
	}
}
