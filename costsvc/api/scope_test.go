package api

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gputoll/gputoll/internal/model/gputime"
	"github.com/gputoll/gputoll/internal/transport/auth"
)

func TestATeamGetsThePricesWithoutTheFits(t *testing.T) {
	prices := PerMillion{Input: "0.200000"}
	all := &Rates{Rates: []PoolRates{{PerMillion: prices, Fits: []*gputime.Fit{{Requests: 300}}, Arithmetic: []string{"from 300 requests"}}}}
	as := func(scope auth.Scope) PoolRates {
		return visibleRates(auth.WithCaller(t.Context(), auth.Caller{Grant: auth.Grant{Scope: scope}}), all).Rates[0]
	}
	assert.Equal(t, PoolRates{PerMillion: prices, Arithmetic: []string{}}, as(auth.Scope{Teams: []string{"a"}}))
	assert.Len(t, as(auth.Scope{All: true}).Fits, 1)
}
