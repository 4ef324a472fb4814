package match

import (
	"bytes"
	"cmp"
	"slices"

	"github.com/gputoll/gputoll/internal/model/sighting"
)

// distinct sorts by start time and drops repeats.
func distinct(sightings []*sighting.Sighting) []*sighting.Sighting {
	// Sorting the times beside the pointers saves a cache miss for each comparison.
	type entry struct {
		start, end int64
		sighting   *sighting.Sighting
	}
	entries := make([]entry, len(sightings))
	for i, s := range sightings {
		entries[i] = entry{s.Start, s.End, s}
	}
	slices.SortFunc(entries, func(a, b entry) int {
		switch {
		case a.start != b.start:
			return cmp.Compare(a.start, b.start)
		case a.end != b.end:
			return cmp.Compare(a.end, b.end)
		default:
			return compare(a.sighting, b.sighting)
		}
	})
	sorted := make([]*sighting.Sighting, 0, len(entries))
	for i, e := range entries {
		if i == 0 || e.start != entries[i-1].start || e.end != entries[i-1].end || e.sighting.ID != entries[i-1].sighting.ID {
			sorted = append(sorted, e.sighting)
		}
	}
	return sorted
}

func compareIDs(a, b sighting.ID) int {
	if order := cmp.Or(cmp.Compare(a.Start, b.Start), cmp.Compare(a.End, b.End), bytes.Compare(a.Trace[:], b.Trace[:])); order != 0 {
		return order
	}
	return bytes.Compare(a.Span[:], b.Span[:])
}

func compare(a, b *sighting.Sighting) int {
	if a.ID != b.ID {
		return compareIDs(a.ID, b.ID)
	}
	// Two collectors with different settings can describe one span differently. The fuller description wins.
	first, second := sighting.Append(nil, a), sighting.Append(nil, b)
	return cmp.Or(cmp.Compare(len(second), len(first)), bytes.Compare(second, first))
}
