// Package addresses learns which pool is behind an address, from the calls to it that found their engine.
package addresses

import (
	"maps"
	"slices"
	"time"

	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/engine"
	"github.com/gputoll/gputoll/internal/model/glob"
)

// Learn returns the tariff with those further endpoints that put some call without an engine span into another pool.
// The configuration wins, and the order of the subjects does not matter.
func Learn(configured *pricing.Tariff, subjects []pricing.Subject) *pricing.Tariff {
	served, unserved := make(map[string][]pricing.Subject), make(map[string][]pricing.Subject)
	for _, s := range subjects {
		switch {
		case s.Endpoint == "" || isConfigured(configured, s.Endpoint):
		case s.Served:
			served[s.Endpoint] = append(served[s.Endpoint], s)
		case !engine.IsVendor(s.Provider, engine.Address(s.Endpoint)):
			unserved[s.Endpoint] = append(unserved[s.Endpoint], s)
		}
	}
	tariff, times := configured, configured.Changes()
	for _, address := range slices.Sorted(maps.Keys(unserved)) {
		next := with(tariff, address, served[address])
		if slices.ContainsFunc(unserved[address], func(s pricing.Subject) bool {
			return slices.ContainsFunc(times, func(at time.Time) bool { return nameOf(next.PoolFor(s, at)) != nameOf(tariff.PoolFor(s, at)) })
		}) {
			tariff = next
		}
	}
	return tariff
}

func isConfigured(tariff *pricing.Tariff, address string) bool {
	return slices.ContainsFunc(tariff.Pools, func(pool *pricing.Pool) bool {
		return slices.ContainsFunc(pool.Endpoints, func(pattern string) bool { return engine.Address(address).Fit(engine.Address(pattern)) > 0 })
	})
}

// with gives the address to the pools whose engines have answered there.
func with(tariff *pricing.Tariff, address string, served []pricing.Subject) *pricing.Tariff {
	next := *tariff
	next.Pools = slices.Clone(tariff.Pools)
	for i, pool := range tariff.Pools {
		if slices.ContainsFunc(served, func(s pricing.Subject) bool {
			return glob.Any(pool.Services, s.Service) && tariff.PoolFor(s, pool.Periods[len(pool.Periods)-1].From) == pool
		}) {
			next.Pools[i] = new(*pool)
			next.Pools[i].Endpoints = append(slices.Clip(pool.Endpoints), address)
		}
	}
	return &next
}

func nameOf(pool *pricing.Pool) string {
	if pool == nil {
		return ""
	}
	return pool.Name
}
