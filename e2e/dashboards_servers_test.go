//go:build integration

package e2e

import (
	"bytes"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/standin/traffic"
	"github.com/gputoll/gputoll/internal/testutil/servertest"
)

// sqlViewer does to a query what Grafana and its ClickHouse plugin 4.20 do, in their order.
type sqlViewer struct {
	t        *testing.T
	conn     clickhouse.Conn
	from, to time.Time
	// chosen has the values of the variables that are not All or empty, and typed those of the single ones.
	chosen map[string][]string
	typed  map[string]string
}

var (
	conditionalAll = regexp.MustCompile(`(?m)\$__conditionalAll\((.*), \$(\w+)\)$`)
	percentEncoded = regexp.MustCompile(`\$\{(\w+):percentencode\}`)
)

func (v sqlViewer) expand(query string) string {
	query = conditionalAll.ReplaceAllStringFunc(query, func(macro string) string {
		parts := conditionalAll.FindStringSubmatch(macro)
		// The plugin splits the arguments at each comma outside brackets, quoted or not.
		depth := 0
		for _, c := range parts[1] {
			depth += map[rune]int{'(': 1, ')': -1}[c]
			require.False(v.t, depth < 0 || (depth == 0 && c == ','), macro)
		}
		require.Zero(v.t, depth, macro)
		if len(v.chosen[parts[2]]) == 0 && v.typed[parts[2]] == "" {
			return "1=1"
		}
		return parts[1]
	})
	query = percentEncoded.ReplaceAllStringFunc(query, func(use string) string {
		name := percentEncoded.FindStringSubmatch(use)[1]
		value, single := v.typed[name]
		if !single {
			require.NotEmpty(v.t, v.chosen[name], use)
			value = "{" + strings.Join(v.chosen[name], ",") + "}"
		}
		return strings.ReplaceAll(url.QueryEscape(value), "+", "%20")
	})
	for macro, expansion := range map[string]string{
		`timeFilter_ms\((\w+)\)`: fmt.Sprintf("$1 >= fromUnixTimestamp64Milli(%d) AND $1 <= fromUnixTimestamp64Milli(%d)", v.from.UnixMilli(), v.to.UnixMilli()),
		`timeInterval\((\w+)\)`:  "toStartOfInterval(toDateTime($1), INTERVAL 900 second)",
		`fromTime\b`:             fmt.Sprintf("toDateTime(%d)", v.from.Unix()),
		`toTime\b`:               fmt.Sprintf("toDateTime(%d)", v.to.Unix()),
	} {
		query = regexp.MustCompile(`\$__`+macro).ReplaceAllString(query, expansion)
	}
	require.NotContains(v.t, query, "$", "a macro or a variable is left")
	return query
}

// frameRow has a result's cells by their types, each in the order of the columns. NULL is left out.
type frameRow struct {
	times   []time.Time
	texts   []string
	numbers []float64
}

func (v sqlViewer) run(query string) (frame []frameRow) {
	v.t.Helper()
	rows, err := v.conn.Query(v.t.Context(), v.expand(query))
	require.NoError(v.t, err, query)
	defer rows.Close()
	for rows.Next() {
		var cells []any
		for _, column := range rows.ColumnTypes() {
			cells = append(cells, reflect.New(column.ScanType()).Interface())
		}
		require.NoError(v.t, rows.Scan(cells...))
		var row frameRow
		for _, pointer := range cells {
			switch cell := reflect.Indirect(reflect.ValueOf(pointer).Elem()); {
			case !cell.IsValid():
			case cell.Kind() == reflect.String:
				row.texts = append(row.texts, cell.String())
			case cell.Type() == reflect.TypeFor[time.Time]():
				row.times = append(row.times, cell.Interface().(time.Time))
			default:
				row.numbers = append(row.numbers, cell.Convert(reflect.TypeFor[float64]()).Float())
			}
		}
		frame = append(frame, row)
	}
	require.NoError(v.t, rows.Err(), query)
	return frame
}

// options returns a variable's values by what people see.
func (v sqlViewer) options(board grafanaBoard, name string) map[string]string {
	options := make(map[string]string)
	for _, variable := range board.Templating.List {
		if variable.Name == name {
			for _, row := range v.run(variable.Query) {
				options[row.texts[len(row.texts)-1]] = row.texts[0]
			}
		}
	}
	return options
}

func (v sqlViewer) panel(board grafanaBoard, title string) []frameRow {
	v.t.Helper()
	i := slices.IndexFunc(board.Panels, func(p grafanaPanel) bool { return strings.TrimSuffix(p.Title, " ($currency)") == title })
	require.GreaterOrEqual(v.t, i, 0, title)
	return v.run(board.Panels[i].Targets[0].RawSQL)
}

// sums adds up each series' or row's first number.
func (v sqlViewer) sums(board grafanaBoard, title string) map[string]float64 {
	sums := make(map[string]float64)
	for _, row := range v.panel(board, title) {
		if len(row.numbers) > 0 {
			sums[strings.Join(row.texts, "")] += row.numbers[0]
		}
	}
	return sums
}

func (v sqlViewer) withTeams(values ...string) sqlViewer {
	v.chosen = map[string][]string{"team": values}
	return v
}

// awkwardNames are teams that would end an SQL string, split a list, or pass for another value.
var awkwardNames = []string{`o'brien\`, `x') OR 1=1 --`, "a,b", "a", "{b}", "100%2C ü+", "$__fromTime ${team}", "$__all", "(none)", ""}

func TestServersAnswerEverySQLPanel(t *testing.T) {
	t.Parallel()
	storage := servertest.Start(t).Fresh(t)
	s := newStack(t, setup{extra: storageKeys(storage) + traffic.Pools})
	from := ledgertest.At(t, "2026-10-14T14:00:00Z")
	to := from.Add(time.Hour)
	slow := traffic.Incident{Kind: traffic.SlowReplica, From: from, To: to}
	// The traffic reaches past the time range at both ends.
	calls := traffic.Scenario{From: from.Add(-5 * time.Minute), To: to.Add(5 * time.Minute), Incidents: []traffic.Incident{
		slow, {Kind: traffic.LoopingAgent, From: from, To: from.Add(5 * time.Minute)},
	}}.Calls()
	sightings := traffic.Sightings(calls)
	calls = slices.DeleteFunc(calls, func(c *traffic.Call) bool { return c.End.Before(from) || c.End.After(to) })
	for i, name := range awkwardNames {
		call := ledgertest.Call(name, from.Add(time.Duration(i+1)*time.Minute))
		call.Caller.Session, call.Tokens.Input = name, 1<<i
		sightings = append(sightings, call)
	}
	external := ledgertest.Call("buyer", from.Add(30*time.Minute))
	external.Model, external.Provider, external.GatewayCost = "gpt", "openai", sighting.NanoUSDOf(2.5)
	response, err := http.Post(s.client.URL+sighting.Route, sighting.ContentType, bytes.NewReader(sighting.EncodeBatch(append(sightings, external))))
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	usage, err := s.client.Usage(t.Context(), from.Format(time.RFC3339), to.Format(time.RFC3339), "team")
	require.NoError(t, err)

	boards := boardsOn(t, "grafana-clickhouse-datasource")
	require.Len(t, boards, 2)
	chargeback, requests := boards[0], boards[1]
	v := sqlViewer{t: t, conn: servertest.DialClickHouse(t, string(storage.ClickHouse)), from: from, to: to, typed: map[string]string{"currency": "EUR"}}
	for _, board := range boards {
		assert.Equal(t, map[string]string{"EUR": "EUR"}, v.options(board, "currency"))
		// Every variable has all its values chosen one by one, so that each condition runs too.
		narrowed := v
		narrowed.chosen = make(map[string][]string)
		for _, variable := range board.Templating.List {
			if variable.Type == "query" && variable.Name != "currency" {
				narrowed.chosen[variable.Name] = slices.Collect(maps.Values(v.options(board, variable.Name)))
				require.NotEmpty(t, narrowed.chosen[variable.Name], variable.Name)
			}
		}
		for _, panel := range board.Panels {
			for _, target := range panel.Targets {
				frame := narrowed.run(target.RawSQL)
				require.NotEmpty(t, frame, panel.Title)
				assert.True(t, slices.ContainsFunc(frame, func(row frameRow) bool { return len(row.numbers) > 0 }), panel.Title)
				if string(target.Format) == "0" { // the plugin needs a time series in order
					assert.True(t, slices.IsSortedFunc(frame, func(a, b frameRow) int { return a.times[0].Compare(b.times[0]) }), panel.Title)
				}
			}
		}
	}

	var cost, unpriced float64
	byTeam, overTime := v.sums(chargeback, "Teams"), v.sums(chargeback, "Cost by team")
	for _, row := range usage.Rows {
		if unpriced += float64(row.UnpricedTokens); row.Team != nil && strings.HasPrefix(*row.Team, "sim-") {
			name := fmt.Sprintf("%s (%s)", calls[slices.IndexFunc(calls, func(c *traffic.Call) bool { return c.Caller.Team == *row.Team })].Caller.TeamAlias, *row.Team)
			cost += row.Cost.InexactFloat64()
			assert.InDelta(t, row.Cost.InexactFloat64(), byTeam[name], 1e-6, name)
			assert.InDelta(t, row.Cost.InexactFloat64(), overTime[name], 1e-6, name)
		}
	}
	total := func(v sqlViewer, board grafanaBoard, title string) float64 { return v.sums(board, title)[""] }
	assert.InDelta(t, cost, total(v, chargeback, "Cost of usage"), 1e-5)
	assert.InDelta(t, cost, total(v, requests, "Cost"), 1e-5)
	assert.InDelta(t, unpriced, total(v, chargeback, "Unpriced tokens"), 0)
	assert.InDelta(t, 2.5, total(v, chargeback, "At providers (USD)"), 0)
	assert.InDelta(t, len(calls)+len(awkwardNames)+1, total(v, requests, "Calls"), 0)
	longest := slices.MaxFunc(calls, func(a, b *traffic.Call) int { return int(a.End.Sub(a.Start) - b.End.Sub(b.Start)) })
	assert.Contains(t, v.panel(requests, "Slowest")[0].texts, longest.ResponseID())
	assert.Equal(t, []string{traffic.LoopingSession}, v.panel(requests, "Sessions")[0].texts)
	perToken := v.sums(requests, "Time per output token by replica")
	assert.InDelta(t, 3, perToken[slow.Culprit()]/perToken[traffic.Large.Replica(0)], 0.3)

	// Each name finds its own call, whose input is a bit of its own, and unknown cost is not zero.
	teams := v.options(requests, "team")
	input := func(v sqlViewer) (tokens float64) {
		for _, sum := range v.sums(requests, "Uncached input by team") {
			tokens += sum
		}
		return tokens
	}
	teams[""], teams["(none)"] = "(none)", "%28none%29" // both are shown alike
	for i, name := range awkwardNames {
		assert.InDelta(t, 1<<i, input(v.withTeams(teams[name])), 0, name)
	}
	assert.InDelta(t, 1+4, input(v.withTeams(teams[awkwardNames[0]], teams["a,b"])), 0)
	assert.Empty(t, v.withTeams(teams["a"]).sums(chargeback, "Cost of usage"))
	for i, name := range awkwardNames[:2] {
		assert.InDelta(t, 1<<i, input(v.withTeams(name)), 0, "as typed into the address")
		typed := v
		typed.typed = map[string]string{"currency": name, "id": " " + name}
		assert.InDelta(t, 1<<i, input(typed), 0, name)
		assert.Empty(t, typed.sums(requests, "Cost"))
	}

	// An empty time range has no percentile, share or cost.
	v.from, v.to = from.AddDate(0, 0, -2), from.AddDate(0, 0, -1)
	for _, title := range []string{"Failed", "First token, p95", "Duration, p95", "Cost"} {
		assert.Empty(t, v.sums(requests, title), title)
	}
}
