package pricing

import (
	"errors"
	"fmt"
	"maps"
	"math/big"
	"slices"
	"time"

	"github.com/shopspring/decimal"
)

const usd = "USD"

// ExchangeRate is how much of another currency one unit of the tariff's buys.
type ExchangeRate struct {
	From time.Time       `json:"from,omitzero"`
	Rate decimal.Decimal `json:"rate"`
}

// Convert turns an amount of the other currency into the tariff's, unrounded.
func (r ExchangeRate) Convert(amount *big.Rat) *big.Rat {
	return new(big.Rat).Quo(amount, r.Rate.Rat())
}

func (t *Tariff) setExchangeRates(config Config) (err error) {
	if t.USD, err = t.sortedRates(usd, config.USDRate); err != nil {
		return fmt.Errorf("usd_rate: %w", err)
	}
	for _, currency := range slices.Sorted(maps.Keys(config.ExchangeRates)) {
		rates, err := t.sortedRates(currency, config.ExchangeRates[currency])
		switch {
		case !currencyCode.MatchString(currency):
			return fmt.Errorf("exchange_rates: %q is not a three-letter code such as USD", currency)
		case err != nil:
			return fmt.Errorf("exchange_rates.%s: %w", currency, err)
		case len(rates) == 0:
			return fmt.Errorf("exchange_rates.%s: give the %[1]s that one %s buys, as a number or as [{from, rate}]", currency, t.Currency)
		case currency == usd && len(t.USD) > 0:
			return errors.New("usd_rate and exchange_rates.USD are the same setting: remove one")
		case currency == usd:
			t.USD = rates
		case t.Exchange == nil:
			t.Exchange = map[string][]ExchangeRate{currency: rates}
		default:
			t.Exchange[currency] = rates
		}
	}
	if t.Currency == usd {
		t.USD = []ExchangeRate{{Rate: one}}
	}
	return nil
}

func (t *Tariff) sortedRates(currency string, given []DatedRate) (rates []ExchangeRate, err error) {
	for _, rate := range given {
		switch {
		case !rate.Rate.IsPositive():
			return nil, errors.New("a rate must be above 0")
		case t.Currency == currency && !rate.Rate.Equal(one):
			return nil, fmt.Errorf("the currency is %s already: remove the rate", currency)
		}
		rates = append(rates, ExchangeRate{rate.From.In(t.Zone.Location), rate.Rate})
	}
	slices.SortFunc(rates, func(a, b ExchangeRate) int { return a.From.Compare(b.From) })
	if rates = slices.CompactFunc(rates, func(a, b ExchangeRate) bool { return a.From.Equal(b.From) }); len(rates) < len(given) {
		return nil, errors.New("each rate needs a date of its own in from")
	}
	return rates, nil
}

// ExchangeRates returns a currency's rates in the order of their dates. The tariff's own currency has the rate 1.
func (t *Tariff) ExchangeRates(currency string) []ExchangeRate {
	switch currency {
	case t.Currency:
		return []ExchangeRate{{Rate: one}}
	case usd:
		return t.USD
	}
	return t.Exchange[currency]
}

// ExchangeRateAt returns the rate of a currency that held at a time.
func (t *Tariff) ExchangeRateAt(currency string, at time.Time) (ExchangeRate, error) {
	for _, rate := range slices.Backward(t.ExchangeRates(currency)) {
		if !at.Before(rate.From) {
			return rate, nil
		}
	}
	return ExchangeRate{}, fmt.Errorf("no exchange rate for %s holds on %s: set exchange_rates.%[1]s to the %[1]s that one %[3]s buys",
		currency, at.In(t.Zone.Location).Format(time.DateOnly), t.Currency)
}

// USDRateAt returns the US dollars that one unit of the currency bought at a time.
func (t *Tariff) USDRateAt(at time.Time) (rate decimal.Decimal, known bool) {
	for _, dated := range t.USD {
		if !at.Before(dated.From) {
			rate, known = dated.Rate, true
		}
	}
	return rate, known
}
