package diskwatch

import (
	"math"
	"slices"
	"time"
)

const (
	readEvery = time.Hour
	// window spans several days, so that quiet nights count and a nightly job is no outlier.
	window = 3 * 24 * time.Hour
	// minIntervals must have been observed before there is a forecast.
	minIntervals = 6
	// outliers is how many intervals at each extreme count only as much as the next. One jump can straddle two.
	outliers = 2
	// pruneDelay is how long after its time data may still be about to go. Pruning runs hourly.
	pruneDelay = 3 * time.Hour
)

// growth is in bytes a second: the winsorized mean of readings in the order of time.
func growth(readings []Reading) (rate float64, known bool) {
	if len(readings) <= minIntervals {
		return 0, false
	}
	var rates, seconds []float64
	for i, next := range readings[1:] {
		seconds = append(seconds, next.At.Sub(readings[i].At).Seconds())
		rates = append(rates, float64(readings[i].Free-next.Free)/seconds[i])
	}
	sorted := slices.Sorted(slices.Values(rates))
	low, high := sorted[outliers], sorted[len(sorted)-1-outliers]
	var bytes, total float64
	for i, rate := range rates {
		bytes, total = bytes+min(max(rate, low), high)*seconds[i], total+seconds[i]
	}
	return bytes / total, true
}

// secondsLeft counts the partitions that retention drops before the disk is full. It is infinite without growth.
func secondsLeft(disk Disk, rate float64, retention time.Duration, now time.Time) float64 {
	if rate <= 0 {
		return math.Inf(1)
	}
	left := float64(disk.Free) / rate
	for _, partition := range disk.Partitions {
		if due := partition.End.Add(retention).Sub(now); retention > 0 && due > -pruneDelay && due.Seconds() < left {
			left += float64(partition.Bytes) / rate
		}
	}
	return left
}
