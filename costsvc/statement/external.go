package statement

import (
	"cmp"
	"math/big"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/engine"
)

const usd = "USD"

// Why provider usage that is to be charged has no amount.
const (
	causeNoProviderCost = "no provider cost"
	causeNoExchangeRate = "no exchange rate"
)

func (b *Basis) chargesExternal() bool { return b.External == ExternalCharge }

// cuts are the times, besides the tariff's changes, that no line spans.
func (b *Basis) cuts() (cuts []time.Time) {
	if b.chargesExternal() {
		for _, rate := range b.Tariff.USD {
			cuts = append(cuts, rate.From)
		}
	}
	return append(cuts, b.CostCentres.Changes()...)
}

// ratesIn returns those of a currency that held in a range.
func ratesIn(tariff *pricing.Tariff, currency string, within ledger.Range) (held []ExchangeRate) {
	rates := tariff.ExchangeRates(currency)
	for i, rate := range rates {
		var until time.Time
		if i+1 < len(rates) {
			until = rates[i+1].From
		}
		if part := within.Clip(rate.From, until).In(tariff.Zone.Location); !part.IsEmpty() {
			held = append(held, ExchangeRate{currency, part.From, part.To, rate.Rate})
		}
	}
	return held
}

type externalKey struct {
	team, organization, model, provider string
	who                                 Attribution
	rateFrom                            int64
}

// isUnpricedProvider reports whether calls without a pool and without a cost went to a provider, as far as the gateway says.
func isUnpricedProvider(slice ledger.Slice) bool {
	return slice.Charge.State == pricing.Unpriced && slice.Charge.Pool == "" && !slice.Served && !engine.IsProvider(slice.Provider) &&
		(slice.Provider != "" || engine.IsVendor("", engine.Address(slice.Endpoint)))
}

// chargeProvider books a slice of provider usage, or lists it where its amount is unknown.
func (u *usage) chargeProvider(slice ledger.Slice, who Attribution) {
	quantities := quantitiesOf(slice.Tokens)
	if slice.Charge.State != pricing.External {
		if quantities.Total() > 0 || slice.MissingSuccesses > 0 {
			addApart(u.unpriced, slice, quantities, causeNoProviderCost)
		}
		return
	}
	for _, rate := range ratesIn(u.basis.Tariff, usd, u.within) {
		if slice.Range.From.Before(rate.From) || !slice.Range.From.Before(rate.To) {
			continue
		}
		key := externalKey{slice.Team, slice.Organization, slice.Model, slice.Provider, who, rate.From.UnixNano()}
		line := u.providers[key]
		if line == nil {
			held := ledger.Range{From: rate.From, To: rate.To}.Clip(who.From, who.Until).In(u.basis.Tariff.Zone.Location)
			line = &Line{
				Kind: KindExternal, Team: slice.Team, CostCentre: who.CostCentre, Organization: slice.Organization, Model: slice.Model, Cause: who.Cause,
				From: held.From, To: held.To, Provider: slice.Provider, GatewayCostUSD: new(decimal.Zero), USDRate: &rate.Rate,
			}
			u.providers[key] = line
		}
		line.Requests, line.GatewayCostUSD = line.Requests+slice.Requests, new(line.GatewayCostUSD.Add(slice.GatewayCost.Dollars()))
		line.add(quantities, 1)
		return
	}
	addApart(u.unpriced, slice, quantities, causeNoExchangeRate).addUSD(slice)
}

func (a *Apart) addUSD(slice ledger.Slice) {
	a.GatewayCostUSD = new(cmp.Or(a.GatewayCostUSD, &decimal.Zero).Add(slice.GatewayCost.Dollars()))
}

// externalLines converts the providers' spend, times a factor for a forecast. They sum to the whole, rounded once.
func (u *usage) externalLines(factor *big.Rat) []Line {
	var lines []exactLine
	for _, line := range u.providers {
		line.TeamAlias = u.aliases[line.Team]
		exact := pricing.ExchangeRate{Rate: *line.USDRate}.Convert(line.GatewayCostUSD.Rat())
		lines = append(lines, exactLine{*line, exact.Mul(exact, factor)})
	}
	return round(MoneyOf(sum(lines)), lines)
}
