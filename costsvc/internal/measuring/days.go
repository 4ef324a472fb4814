package measuring

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/gputime"
)

// Saved is one day of one pool, as a store keeps it.
type Saved struct {
	Pool string
	// Day is its midnight in Unix seconds, and Version rises with each saving of any day.
	Day, Version int64
	Data         []byte
}

// Store keeps the days. Both stores implement it.
type Store interface {
	// SaveFits draws the version itself.
	SaveFits(ctx context.Context, day Saved) error
	FitsAfter(ctx context.Context, version int64) ([]Saved, error)
}

// day is Saved.Data.
type day struct {
	Fits []*gputime.Fit `json:"fits"`
	// Settings are those that the fits depend on.
	Settings string    `json:"settings"`
	At       time.Time `json:"at"`
	Final    bool      `json:"final,omitempty"`
	// Calls and Served are how many requests the day had then. Tried has, for each model without a fit, how many all days had.
	Calls  int64            `json:"calls"`
	Served int64            `json:"served"`
	Tried  map[string]int64 `json:"tried,omitempty"`
}

func (d *day) covers(model string) bool {
	return slices.ContainsFunc(d.Fits, func(fit *gputime.Fit) bool { return slices.Contains(fit.Models, model) })
}

// Days is a replica's copy of the stored days. It is safe for concurrent use.
type Days struct {
	store Store

	mu      sync.Mutex
	version int64
	days    map[poolDay]*day
}

// NewDays returns a copy that has read nothing yet.
func NewDays(store Store) *Days { return &Days{store: store, days: make(map[poolDay]*day)} }

// load reads only what has been saved since the last time. The caller must not change the result.
func (d *Days) load(ctx context.Context) (map[poolDay]*day, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	fresh, err := d.store.FitsAfter(ctx, d.version)
	if len(fresh) > 0 {
		d.days = maps.Clone(d.days)
	}
	for _, saved := range fresh {
		own := new(day)
		if err := json.Unmarshal(saved.Data, own); err != nil {
			return d.days, fmt.Errorf("the stored fits of pool %s on %s: %w", saved.Pool, time.Unix(saved.Day, 0).UTC().Format(time.RFC3339), err)
		}
		d.days[poolDay{saved.Pool, saved.Day}], d.version = own, max(d.version, saved.Version)
	}
	return d.days, err
}

// Complete returns the tariff with the stored fits. After an error it has those that were read before.
func (d *Days) Complete(ctx context.Context, tariff *pricing.Tariff) (*pricing.Tariff, error) {
	if !slices.ContainsFunc(tariff.Pools, isMeasured) {
		return tariff, nil
	}
	days, err := d.load(ctx)
	keys := slices.SortedFunc(maps.Keys(days), func(a, b poolDay) int { return int(a.day - b.day) })
	return tariff.WithFits(func(pool *pricing.Pool) (fits []*gputime.Fit) {
		for _, key := range keys {
			// A day that begins at another time was stored under another time zone.
			if key.pool == pool.Name && isMeasured(pool) && dayOf(time.Unix(key.day, 0), tariff.Zone.Location).From.Unix() == key.day {
				fits = append(fits, days[key].Fits...)
			}
		}
		return fits
	}), err
}

func isMeasured(pool *pricing.Pool) bool {
	return slices.ContainsFunc(pool.Periods, func(period *pricing.Period) bool { return period.Measured != nil })
}
