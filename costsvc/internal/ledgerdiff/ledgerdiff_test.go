package ledgerdiff

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

func request(model string, end time.Time) *match.Request {
	return &match.Request{ID: sighting.ID{End: end.UnixNano()}, Model: model, Tokens: sighting.Tokens{Input: 1000, Output: 500}}
}

func TestEndlessModelsKeepTheAnswerSmallAndItsTotalsWhole(t *testing.T) {
	s := New(ledgertest.Config(t, ledgertest.Pool).Tariff, nil)
	for i := range 2 * maxLines {
		s.Add(nil, request("m"+strconv.Itoa(i), ledgertest.At(t, "2026-10-14T00:00:00Z")))
	}
	result := s.Result()
	require.Len(t, result.Months, 1)
	assert.Len(t, result.Examples, examplesPerEffect)
	assert.Len(t, result.Months[0].Lines, maxLines)
	assert.True(t, result.Months[0].Truncated)
	assert.Equal(t, "14", result.Months[0].Cost.String(), "20,000 at 0.0007")
}

func TestAClosedMonthKeepsItsBoundsAndRatesInAnotherZone(t *testing.T) {
	frozen := ledgertest.Config(t, ledgertest.Pool).Tariff
	october := &statement.Statement{From: ledgertest.At(t, "2026-10-01T00:00:00Z"), To: ledgertest.At(t, "2026-11-01T00:00:00Z"), Basis: &statement.Basis{Tariff: frozen}}
	october.Month = statement.MonthOf(october.From)
	s := New(ledgertest.Config(t, "timezone: Asia/Tokyo\ncurrency: JPY").Tariff, []*statement.Statement{october})
	s.Add(nil, request("m", october.From.Add(-time.Hour)))
	s.Add(request("m", october.To.Add(-time.Hour)), nil)
	var got []string
	for _, month := range s.Result().Months {
		got = append(got, month.Month+" "+strconv.FormatBool(month.Closed)+" "+month.Currency+" "+month.Cost.String())
	}
	assert.Equal(t, []string{"2026-09 false JPY 0", "2026-10 true EUR -0.0007"}, got)
}
