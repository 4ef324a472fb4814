package statement

import (
	"cmp"
	"context"
	"maps"
	"math/big"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/gputime"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// Attribution is who pays for usage.
type Attribution struct {
	Kind       Kind
	Cause      Cause
	CostCentre string
	// From and Until bound the cost centre's mapping. Either may be zero.
	From, Until time.Time
}

// Attribute says who pays for usage at a time.
func (b *Basis) Attribute(d ledger.Dimensions, at time.Time) Attribution {
	switch {
	case !d.Gateway:
		return Attribution{Kind: KindUnattributed, Cause: CauseNoGateway}
	case d.Team == "":
		return Attribution{Kind: KindUnattributed, Cause: CauseNoTeam}
	}
	mapping, _ := b.CostCentres.At(d.Team, d.TeamAlias, at)
	return Attribution{Kind: KindUsage, CostCentre: mapping.CostCentre, From: mapping.From, Until: mapping.Until}
}

type usageKey struct {
	pool, team, organization, model string
	who                             Attribution
	period                          *pricing.Period
	// rates is nil in a measured period, whose days share a line.
	rates *pricing.Rates
}

type apartKey struct {
	team, organization, model, engine, pool, cause string
}

// usage is a range's usage, added up by line.
type usage struct {
	basis  *Basis
	within ledger.Range
	lines  map[usageKey]*exactLine
	// busy is the GPU-hours that each pool's tokens took, as measured or at its throughputs. It is nil for a pool where any are unknown.
	busy               map[string]*big.Rat
	unpriced, external map[apartKey]*Apart
	// providers are the external lines, under `external: charge`.
	providers map[externalKey]*Line
	aliases   map[string]string
	// fits are those that priced any of it.
	fits map[*gputime.Fit]bool
	// missing counts successful calls without token counts.
	missing int64
}

func readUsage(ctx context.Context, books *ledger.Ledger, basis *Basis, within ledger.Range) (*usage, error) {
	u := &usage{
		basis: basis, within: within, lines: map[usageKey]*exactLine{}, busy: map[string]*big.Rat{}, providers: map[externalKey]*Line{},
		unpriced: map[apartKey]*Apart{}, external: map[apartKey]*Apart{}, fits: map[*gputime.Fit]bool{},
	}
	var all []ledger.Slice
	var names requestlog.Aliases
	sole := soleOrganizations{}
	err := books.Slices(ctx, basis.Tariff, ledger.Query{Range: within, Cuts: basis.cuts()}, func(slice ledger.Slice) {
		all = append(all, slice)
		sole.note(slice.Team, slice.Organization)
		names.Note(slice.Team, slice.TeamAlias)
	})
	if err == nil {
		u.aliases, err = books.TeamAliases(ctx, &names, within)
	}
	for _, slice := range all {
		// Not every key of a team names its organization. What has no team stays with the platform.
		if slice.Organization = cmp.Or(slice.Organization, sole[slice.Team]); slice.Team == "" {
			slice.Organization = ""
		}
		u.add(slice, basis.Attribute(slice.Dimensions, slice.Range.From))
	}
	return u, err
}

func (q *Quantities) add(other Quantities, sign int64) {
	q.UncachedInputTokens += sign * other.UncachedInputTokens
	q.CachedInputTokens += sign * other.CachedInputTokens
	q.OutputTokens += sign * other.OutputTokens
}

func quantitiesOf(t sighting.Tokens) Quantities {
	return Quantities{t.Input - t.Cached, t.Cached, t.Output}
}

func (u *usage) add(slice ledger.Slice, who Attribution) {
	if u.basis.chargesExternal() && (slice.Charge.State == pricing.External || isUnpricedProvider(slice)) {
		u.chargeProvider(slice, who)
		return
	}
	measuring := slice.Charge.Cause == gputime.Measuring
	if !measuring && !needsNoTokens(slice.Charge) {
		u.missing += slice.MissingSuccesses
	}
	quantities := quantitiesOf(slice.Tokens)
	switch {
	case slice.Charge.State == pricing.External:
		addApart(u.external, slice, quantities, "").addUSD(slice)
		return
	case measuring && (quantities.Total() > 0 || slice.Billable().Requests > 0):
		addApart(u.unpriced, slice, quantities, string(gputime.Measuring))
		u.busy[slice.Charge.Pool] = nil
		return
	case quantities.Total() == 0 && slice.Charge.Total().IsZero():
		return
	case slice.Charge.State == pricing.Unpriced:
		addApart(u.unpriced, slice, quantities, "")
		return
	case slice.Charge.UnpricedTokens > 0:
		addApart(u.unpriced, slice, Quantities{OutputTokens: quantities.OutputTokens}, "")
		quantities.OutputTokens = 0
	}
	pool := slice.Charge.Pool
	period := u.basis.Tariff.Pool(pool).PeriodAt(slice.Range.From)
	key := usageKey{pool, slice.Team, slice.Organization, slice.Model, who, period, slice.Charge.Rates}
	if period.Measured != nil {
		key.rates = nil
	}
	line := u.lines[key]
	if line == nil {
		held := u.within.Clip(period.From, period.Until).Clip(who.From, who.Until).In(u.basis.Tariff.Zone.Location)
		line = &exactLine{Line{
			Kind: who.Kind, Pool: pool, Team: slice.Team, CostCentre: who.CostCentre, Organization: slice.Organization, Model: slice.Model,
			Cause: who.Cause, Estimate: who.Cause == CauseShortfall, From: held.From, To: held.To, Rates: key.rates,
		}, new(big.Rat)}
		if period.Measured != nil {
			line.PerGPUHour, line.Provisional = new(period.PerGPUHour()), new(decimal.Zero)
		}
		u.lines[key] = line
	}
	line.Requests += slice.Requests
	line.add(quantities, 1)
	line.exact.Add(line.exact, slice.Charge.Total().Rat())
	if period.Measured != nil {
		u.addGPUTime(line, period, slice)
		return
	}
	u.addBusy(pool, period, slice.Subject, quantities)
}

func (u *usage) addBusy(pool string, period *pricing.Period, subject pricing.Subject, q Quantities) {
	_, throughput := period.RatesFor(subject)
	busy, seen := u.busy[pool]
	if throughput.Input == nil || (seen && busy == nil) {
		u.busy[pool] = nil
		return
	}
	prefilled := decimal.NewFromInt(q.CachedInputTokens).Mul(period.CachedInputFactor).Add(decimal.NewFromInt(q.UncachedInputTokens))
	seconds := new(big.Rat).Quo(prefilled.Rat(), throughput.Input.Rat())
	if throughput.Output != nil {
		seconds.Add(seconds, new(big.Rat).Quo(big.NewRat(q.OutputTokens, 1), throughput.Output.Rat()))
	}
	hours := portion(period.GPUsPerReplica.Rat(), seconds, big.NewRat(3600, 1))
	u.busy[pool] = hours.Add(hours, cmp.Or(busy, new(big.Rat)))
}

func addApart(entries map[apartKey]*Apart, slice ledger.Slice, quantities Quantities, cause string) *Apart {
	key := apartKey{slice.Team, slice.Organization, slice.Model, slice.Service, "", cause}
	if cause != "" {
		key.pool = slice.Charge.Pool
	}
	if entries[key] == nil {
		entries[key] = &Apart{Team: slice.Team, Model: slice.Model, Engine: slice.Service, Organization: slice.Organization, Cause: cause, Pool: key.pool}
	}
	entries[key].Requests += slice.Requests
	entries[key].add(quantities, 1)
	return entries[key]
}

func (u *usage) listApart(entries map[apartKey]*Apart) []Apart {
	list := []Apart{}
	for entry := range maps.Values(entries) {
		entry.TeamAlias = u.aliases[entry.Team]
		list = append(list, *entry)
	}
	slices.SortFunc(list, func(a, b Apart) int {
		return cmp.Or(teamOrder(a.Team, b.Team), strings.Compare(a.Model, b.Model), strings.Compare(a.Engine, b.Engine), strings.Compare(a.Pool, b.Pool),
			strings.Compare(a.Cause, b.Cause), strings.Compare(a.Organization, b.Organization))
	})
	return list
}

func (u *usage) linesOf(pool string) []exactLine {
	var lines []exactLine
	for key, line := range u.lines {
		if key.pool == pool {
			line.TeamAlias = u.aliases[line.Team]
			lines = append(lines, *line)
		}
	}
	return lines
}
