package pricing

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gputoll/gputoll/internal/model/engine"
	"github.com/gputoll/gputoll/internal/model/glob"
)

// setEndpoints takes an engine's metrics to be served where its API is.
func (p *Pool) setEndpoints(config PoolConfig) error {
	for i, text := range slices.Concat(config.Endpoints, config.Metrics) {
		address := string(engine.ParseAddress(text))
		if address == "" && i < len(config.Endpoints) {
			return fmt.Errorf("endpoints[%d] is no address: write it as in the deployment's api_base, or as host:8000", i)
		}
		if address != "" && !slices.Contains(p.Endpoints, address) {
			p.Endpoints = append(p.Endpoints, address)
		}
	}
	return nil
}

// PoolFor returns the pool whose GPUs did the work, or nil. The engine decides, then the address, then the provider, then the model.
func (t *Tariff) PoolFor(subject Subject, at time.Time) *Pool {
	existing := where(t.Pools, func(p *Pool) bool { return p.PeriodAt(at) != nil })
	byEngine := where(existing, func(p *Pool) bool { return glob.Any(p.Services, subject.Service) })
	byAddress := atAddress(existing, subject.Endpoint)
	fitsModel := func(p *Pool) bool { return subject.fits(p.Models) }
	for _, named := range [][]*Pool{where(byEngine, func(p *Pool) bool { return slices.Contains(byAddress, p) }), byEngine, byAddress} {
		if len(named) == 1 {
			return named[0]
		}
		if fitting := where(named, fitsModel); len(fitting) > 0 {
			return fitting[0]
		}
	}
	if t.VendorsApart && !subject.Served && engine.IsVendor(subject.Provider, engine.Address(subject.Endpoint)) {
		return first(where(existing, subject.isRentedBy))
	}
	if pool := first(where(existing, fitsModel)); pool != nil {
		return pool
	}
	if subject.Served || !subject.GatewayPriced || engine.IsProvider(subject.Provider) {
		// A pool that names nothing takes whatever is not plainly a provider's.
		return first(where(existing, func(p *Pool) bool { return len(p.Models)+len(p.Services) == 0 }))
	}
	return nil
}

func where(pools []*Pool, test func(*Pool) bool) (passed []*Pool) {
	for _, pool := range pools {
		if test(pool) {
			passed = append(passed, pool)
		}
	}
	return passed
}

func first(pools []*Pool) *Pool {
	if len(pools) == 0 {
		return nil
	}
	return pools[0]
}

// atAddress returns the pools that name an address most closely.
func atAddress(pools []*Pool, endpoint string) (closest []*Pool) {
	best := 1
	for _, pool := range pools {
		fit := 0
		for _, pattern := range pool.Endpoints {
			fit = max(fit, engine.Address(endpoint).Fit(engine.Address(pattern)))
		}
		if fit > best {
			best, closest = fit, nil
		}
		if fit == best {
			closest = append(closest, pool)
		}
	}
	return closest
}

func (s Subject) fits(models []string) bool {
	return glob.Any(models, s.Model, s.PublicModel) || (s.Provider != "" && s.Model != "" && glob.Any(models, s.Provider+"/"+s.Model))
}

// isRentedBy reports whether a pool spells out the vendor, as azure/gpt-4o does for reserved capacity.
// An open model's name can begin like a provider that is only a protocol, so that spells out nothing.
func (s Subject) isRentedBy(pool *Pool) bool {
	return !engine.IsProtocol(s.Provider) && slices.ContainsFunc(pool.Models, func(pattern string) bool {
		model, named := strings.CutPrefix(pattern, s.Provider+"/")
		return named && glob.Any([]string{model}, s.Model)
	})
}
