package costprocessor

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/gputime"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

func TestThePoolTellsAnEnginesModel(t *testing.T) {
	fit := func(daysAgo int, service string, models ...string) *gputime.Fit {
		return &gputime.Fit{From: spantest.Epoch.AddDate(0, 0, -daysAgo), Services: []string{service}, Models: models}
	}
	for name, test := range map[string]struct {
		pool pricing.Pool
		want string
	}{
		"one":           {pricing.Pool{Models: []string{"a"}}, "a"},
		"two":           {pricing.Pool{Models: []string{"a", "b"}}, ""},
		"wildcard":      {pricing.Pool{Models: []string{"a*"}}, ""},
		"measured":      {pricing.Pool{Fits: []*gputime.Fit{fit(2, "e", "old"), fit(1, "e", "", "a"), fit(1, "other", "b"), fit(-1, "e", "next")}}, "a"},
		"measured, two": {pricing.Pool{Fits: []*gputime.Fit{fit(1, "e", "a"), fit(1, "e", "b")}}, ""},
	} {
		test.pool.Services, test.pool.Periods = []string{"e"}, []*pricing.Period{{}}
		assert.Equal(t, test.want, modelOf(&pricing.Tariff{Pools: []*pricing.Pool{&test.pool}}, "e", spantest.Epoch.Add(time.Hour)), name)
	}
}
