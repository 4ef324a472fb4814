package api

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/internal/measuring"
	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

// ifMeasured prices the same usage both ways, for each pool that is not measured at the range's end and has enough for a fit.
func (s *Server) ifMeasured(ctx context.Context, within ledger.Range) (pools []costapi.PoolIfMeasured, err error) {
	now := s.Tariff
	isFlat := func(pool *pricing.Pool) bool { return pool.Nearest(within.To).Measured == nil }
	if !slices.ContainsFunc(now.Pools, isFlat) {
		return nil, nil
	}
	measured, err := measuring.WhatIf(ctx, s.Ledger, now, within)
	if err != nil {
		return nil, err
	}
	teams, leftOut := make(map[string]map[string]costapi.TeamIfMeasured), make(map[string]int64)
	var names requestlog.Aliases
	err = s.Ledger.Slices(ctx, measured, ledger.Query{Range: within, Cuts: now.Changes()}, func(slice ledger.Slice) {
		pool := slice.Charge.Pool
		if slice.Charge.State != pricing.Priced {
			leftOut[pool] += slice.Requests
			return
		}
		if teams[pool] == nil {
			teams[pool] = make(map[string]costapi.TeamIfMeasured)
		}
		team := teams[pool][slice.Team]
		team.Team = slice.Team
		names.Note(slice.Team, slice.TeamAlias)
		team.Now.Amount = team.Now.Amount.Add(now.PriceUsage(slice.Subject, slice.Billable(), slice.Range.From).Total())
		team.Measured.Amount = team.Measured.Amount.Add(slice.Charge.Total())
		teams[pool][slice.Team] = team
	})
	if err != nil {
		return nil, err
	}
	aliases, err := s.Ledger.TeamAliases(ctx, &names, within)
	for _, pool := range now.Pools {
		if !isFlat(pool) || teams[pool.Name] == nil {
			continue
		}
		entry := costapi.PoolIfMeasured{Pool: pool.Name, LeftOut: leftOut[pool.Name], Teams: slices.Collect(maps.Values(teams[pool.Name]))}
		for i, team := range entry.Teams {
			entry.Teams[i].TeamAlias = aliases[team.Team]
		}
		for _, fit := range measured.Pool(pool.Name).Fits {
			if !slices.Contains(entry.Methods, string(fit.Method)) {
				entry.Methods = append(entry.Methods, string(fit.Method))
			}
		}
		setShares(entry.Teams, func(team *costapi.TeamIfMeasured) *costapi.Portion { return &team.Now })
		setShares(entry.Teams, func(team *costapi.TeamIfMeasured) *costapi.Portion { return &team.Measured })
		slices.SortFunc(entry.Teams, func(a, b costapi.TeamIfMeasured) int {
			return cmp.Or(b.Measured.Amount.Cmp(a.Measured.Amount), strings.Compare(a.Team, b.Team))
		})
		pools = append(pools, entry)
	}
	return pools, err
}

func setShares(teams []costapi.TeamIfMeasured, of func(*costapi.TeamIfMeasured) *costapi.Portion) {
	var total decimal.Decimal
	for i := range teams {
		total = total.Add(of(&teams[i]).Amount)
	}
	for i := range teams {
		if portion := of(&teams[i]); total.IsPositive() {
			portion.Share = new(portion.Amount.DivRound(total, 6))
		}
	}
}
