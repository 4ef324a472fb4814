//go:build live || integration

package e2e

import (
	"encoding/csv"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/internal/testutil/traffictest"
)

var views = []string{"gputoll_request_log", "gputoll_usage_totals", "gputoll_prices"}

// sqlReader is a person's own client of one store.
type sqlReader struct {
	// store is spelt as in the manual.
	store string
	// csv returns the result of a query, with \N for NULL.
	csv     func(query string) string
	columns func(view string) []string
}

// rows returns a query's result, spelt alike for both stores and with the names of requests for their trace ids.
func (r sqlReader) rows(t *testing.T, query string) (rows []string) {
	t.Helper()
	records, err := csv.NewReader(strings.NewReader(r.csv(query))).ReadAll()
	require.NoError(t, err)
	for _, record := range records {
		for i, cell := range record {
			record[i] = strings.ReplaceAll(traffictest.NameOf(cell), `\N`, "NULL")
			if number, err := strconv.ParseFloat(record[i], 64); err == nil {
				record[i] = decimal.NewFromFloat(number).Round(12).String()
			}
		}
		rows = append(rows, strings.Join(record, " "))
	}
	return rows
}

// manualSections returns the text under each heading of docs/sql.md that has so many marks.
func manualSections(t *testing.T, marks string) map[string]string {
	t.Helper()
	page, err := os.ReadFile("../docs/sql.md")
	require.NoError(t, err)
	sections := make(map[string]string)
	for _, section := range strings.Split(string(page), "\n"+marks+" ")[1:] {
		heading, text, _ := strings.Cut(section, "\n")
		sections[heading] = text
	}
	return sections
}

var manualResults = map[string][]string{
	"The slowest requests of a day": {"slow search m 30000 4000", "external support gpt 4000 NULL", "missing support m 3000 NULL"},
	"A month by team":               {"search 5 0.00398 10", "support 3 0.0012 0", " 1 0.0012 0", traffictest.Formula + " 1 NULL 1500"},
	"The end users who cost most":   {"alice@example.com 2 0.00358 0", "carol@example.com 1 0.0012 0", "bob@example.com 1 0 0", traffictest.Escape + " 1 NULL 1"},
	"Cost by tag":                   {"prod 2 0.00358", "rag 1 0.0007", traffictest.Formula + " 1 NULL"},
	"Failures by model and error":   {"m RateLimitError 1 0"},
	"How often the caches hit":      {traffictest.Formula + " 0 0", "search 20 30.8", "support 0 0"},
	"The longest sessions":          {"s1 2 2026-10-14 08:59:59.000 8000 0.00358", "s2 1 2026-10-15 08:59:54.000 1000 0.0012"},
	"Cost beside Langfuse's scores": {"m helpful 2 0.75 0.00358"},

	"Replicas that keep requests waiting": {"vllm-a pod-1 2 4000 5000", "vllm-a pod-0 2 15 200"},
	"What a model has cost over time":     {"2026-10-01 00:00:00.000 2026-10-15 00:00:00.000 main 0.2 1", "2026-10-15 00:00:00.000 NULL main 0.2 2"},
}

// checkManual runs the queries of docs/sql.md and returns how many are for this store.
func (r sqlReader) checkManual(t *testing.T) (ran int) {
	t.Helper()
	sections := manualSections(t, "###")
	require.Len(t, sections, len(manualResults))
	for heading, text := range sections {
		for _, block := range regexp.MustCompile("(?s)```sql\n(?:-- (\\w+)\n)?(.*?);\n```").FindAllStringSubmatch(text, -1) {
			if block[1] == "" || block[1] == r.store {
				assert.Equal(t, manualResults[heading], r.rows(t, block[2]), heading)
				ran++
			}
		}
	}
	for _, view := range views {
		var documented []string
		for _, cell := range regexp.MustCompile("(?m)^\\| `([^|]+)` \\|").FindAllStringSubmatch(manualSections(t, "##")[view], -1) {
			documented = append(documented, strings.Split(cell[1], "`, `")...)
		}
		assert.ElementsMatch(t, documented, r.columns(view), "the columns of %s in docs/sql.md", view)
	}
	return ran
}

// awaitCosts waits until the request log has the API's price for every request, and the totals its sum. It returns the costs by name.
func (r sqlReader) awaitCosts(t *testing.T, s *stack) map[string]string {
	t.Helper()
	page, err := s.client.Requests(t.Context(), nil)
	require.NoError(t, err)
	require.Len(t, page.Requests, len(traffictest.Names))
	costs := make(map[string]string)
	var want []string
	for _, request := range page.Requests {
		name, cost, pico := traffictest.NameOf(request.TraceID), "NULL", "NULL"
		if request.Cost != nil {
			cost, pico = request.Cost.String(), request.Cost.Shift(12).String()
		}
		costs[name] = cost
		want = append(want, strings.Join([]string{name, request.End.Format(time.DateTime + ".000"), request.Pool, string(request.Pricing), cost, pico, page.Currency}, " "))
	}
	for _, row := range s.usage(t, "team") {
		want = append(want, fmt.Sprint(*row.Team, " ", row.Cost.Shift(12), " ", row.UnpricedTokens, " ", row.ExternalCostUSD))
	}
	await(t, func() error {
		got := append(r.rows(t, "SELECT trace_id, ended, pool, pricing, cost, cost_pico, currency FROM gputoll_request_log ORDER BY ended"),
			r.rows(t, "SELECT team, coalesce(sum(cost_pico), 0), sum(unpriced_tokens), coalesce(sum(external_cost_usd), 0) FROM gputoll_usage_totals GROUP BY team ORDER BY team")...)
		return unmetUnless(slices.Equal(want, got), fmt.Sprintf("the API has\n%s\nand the views\n%s", strings.Join(want, "\n"), strings.Join(got, "\n")))
	})
	return costs
}

// checkViews takes a stack from newTrafficStack.
func (r sqlReader) checkViews(t *testing.T, s *stack, queries int) {
	t.Helper()
	want := map[string]string{
		"fast": "0.0007", "slow": "0.00288", "hit": "0", "failed": "NULL", "missing": "NULL", "external": "NULL", "unpriced": "NULL",
		"embedding": "0.0002", "embedding-with-output": "NULL", "dearer": "0.0012", "direct": "0.0012", "teamless": "0.0012",
	}
	assert.Equal(t, want, r.awaitCosts(t, s))
	assert.Equal(t, queries, r.checkManual(t))

	s.hangUp(t, "is reloaded", "output: 2.00", "output: 3.000001")
	want["dearer"], want["direct"], want["teamless"] = "0.0017000005", "0.0017000005", "0.0017000005"
	assert.Equal(t, want, r.awaitCosts(t, s), "open months follow a reload")

	s.cli(t, "close", "2026-10", "--force", "a test")
	s.hangUp(t, "is reloaded", "output: 3.000001", "output: 9", "models: [e]", "models: [e, other]")
	want["teamless"] = "0.0047"
	assert.Equal(t, want, r.awaitCosts(t, s), "a closed month does not")
}
