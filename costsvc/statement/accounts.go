package statement

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/gputoll/gputoll/costsvc/pricing"
)

// Accounts say where the journal books. An empty account is named after its key.
type Accounts struct {
	// Usage, External and Platform are debited: for a team's share of the pools, for providers, and for what no team pays.
	Usage    string `json:"usage,omitempty"    yaml:"usage"`
	External string `json:"external,omitempty" yaml:"external"`
	Platform string `json:"platform,omitempty" yaml:"platform"`
	// PoolClearing and ProviderClearing are credited. Pools replaces the first for some pools.
	PoolClearing     string            `json:"pool_clearing,omitempty"     yaml:"pool_clearing"`
	ProviderClearing string            `json:"provider_clearing,omitempty" yaml:"provider_clearing"`
	Pools            map[string]string `json:"pools,omitempty"             yaml:"pools"`
	// PlatformCostCentre has what no team pays, and ClearingCostCentre the credits. Either may be empty.
	PlatformCostCentre string `json:"platform_cost_centre,omitempty" yaml:"platform_cost_centre"`
	ClearingCostCentre string `json:"clearing_cost_centre,omitempty" yaml:"clearing_cost_centre"`
}

// WithDefaults names the accounts that are not set.
func (a Accounts) WithDefaults() Accounts {
	a.Usage, a.External, a.Platform = cmp.Or(a.Usage, "usage"), cmp.Or(a.External, "external"), cmp.Or(a.Platform, "platform")
	a.PoolClearing, a.ProviderClearing = cmp.Or(a.PoolClearing, "pool_clearing"), cmp.Or(a.ProviderClearing, "provider_clearing")
	return a
}

// usedBy leaves out the pools that no line names.
func (a Accounts) usedBy(lines []Line) Accounts {
	a.Pools = maps.Clone(a.Pools)
	maps.DeleteFunc(a.Pools, func(pool, _ string) bool {
		return !slices.ContainsFunc(lines, func(line Line) bool { return line.Pool == pool })
	})
	return a
}

// Check refuses an account for a pool that is not configured, and names that an ERP would not match.
func (a Accounts) Check(configured []pricing.PoolConfig) (err error) {
	var pools []string
	for _, pool := range configured {
		pools = append(pools, pool.Name)
	}
	names := []string{a.Usage, a.External, a.Platform, a.PoolClearing, a.ProviderClearing, a.PlatformCostCentre, a.ClearingCostCentre}
	for _, pool := range slices.Sorted(maps.Keys(a.Pools)) {
		if names = append(names, a.Pools[pool]); !slices.Contains(pools, pool) {
			err = errors.Join(err, fmt.Errorf("statements.journal.pools: there is no pool %q; the pools are: %s", pool, few(slices.Clone(pools))))
		} else if a.Pools[pool] == "" {
			err = errors.Join(err, fmt.Errorf("statements.journal.pools: %s has no account", pool))
		}
	}
	for _, name := range names {
		if name != strings.TrimSpace(name) || strings.ContainsFunc(name, unicode.IsControl) {
			err = errors.Join(err, fmt.Errorf("statements.journal: %q has a control character, or a space at one end", name))
		}
	}
	return err
}
