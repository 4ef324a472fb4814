//go:build live

package e2e

import (
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/statement"
)

// retriedID is a recorded call whose first attempts failed.
const retriedID = "16dce69ca73734caebe576537e8f0677"

// demoLinks are the queries of the addresses that the demo prints.
type demoLinks struct{ incident, run, closed string }

func exploreTheDemo(t *testing.T, b *pageBrowser) {
	listen := freeAddresses(t, 1)[0]
	demo, address := start(t, filepath.Join(binDir, "gputoll"), nil, "demo", "--serve", "--listen", listen), "http://"+listen
	await(t, func() error {
		if !strings.Contains(demo.output(), "Ctrl-C") {
			return fmt.Errorf("the demo is not ready: %q", demo.output())
		}
		return nil
	})
	printed := func(view string) string {
		return regexp.MustCompile(`\?view=` + view + `\S+`).FindString(demo.output())
	}
	links := demoLinks{printed("why"), printed("run"), printed("statement")}
	tab := b.open(t, address)
	tab.shows("#sample", "Sample data")

	everyViewFitsAndHasATitleAndACSV(tab, links)
	theKeyboardLeadsFromCostToARequest(tab)
	aSlowReplicaIsFound(tab, links)

	tab.search("traceparent: 00-" + retriedID + "-00f067aa0ba902b7-01")
	tab.shows("#request", "first token after 4.67 s", "Earlier attempts 4.63 s", "Gateway and network 4.98 ms", "Key search-prod", "User user-alice", "Trace id "+retriedID)

	last := statement.MonthOf(time.Now().UTC()) - 1
	whole, err := (&api.Client{URL: address}).Statement(t.Context(), last, "")
	require.NoError(t, err)
	tab.enter(`#views a[href="?view=statement"]`)
	tab.shows("#month", "(closed)")
	tab.tabTo("#month")
	tab.press(kb.ArrowDown)
	tab.shows("#closing", "Closed")
	assert.Equal(t, "€"+whole.Total.String(), strings.ReplaceAll(tab.text("#headline dd"), ",", ""))
	assert.Equal(t, "month", pageValue[string](tab, `document.activeElement.id`))

	tab.enter(`#views a[href="?view=pools"]`)
	tab.enter("#pools summary")
	tab.shows("#pools details", "Per million tokens", "=")
	tab.tabTo("#api_input")
	tab.press("0.15" + kb.Tab + "0.6" + kb.Enter)
	tab.shows("#pools", "the API would have cost")
	assert.Empty(t, tab.seenProblems())
	demo.stop(t)
}

func everyViewFitsAndHasATitleAndACSV(tab *pageTab, links demoLinks) {
	incident, err := url.ParseQuery(links.incident[1:])
	require.NoError(tab.t, err)
	day := incident.Get("since")[:len(time.DateOnly)]
	queries := map[string]string{
		"latency": "?view=latency&pool=sim-large&from=" + day + "T07:00&to=" + day + "T20:00&region_min=15&region_from=" + incident.Get("since") + "&region_to=" + incident.Get("until"),

		"statement": links.closed, "why": links.incident, "run": links.run, "request": "?id=" + retriedID,
		"explore": "?view=explore&last=7d", "year": "?view=explore&last=365d&metric=duration&by=model",
	}
	for _, view := range pageViews {
		if queries[view] == "" {
			queries[view] = "?view=" + view
		}
	}
	titles := make(map[string]bool)
	for name, query := range queries {
		tab.resize(1280)
		tab.visit(query)
		titles[pageValue[string](tab, `document.title`)] = true
		tab.fits(name)
		tab.resize(phoneWidth)
		tab.fits(name + "-phone")
		if name != "alerts" { // the demo may have none yet
			assert.Greater(tab.t, len(tab.downloadCSV(".csv")), 1, name)
		}
	}
	assert.Len(tab.t, titles, len(queries))
	tab.resize(1280)
}

func theKeyboardLeadsFromCostToARequest(tab *pageTab) {
	t := tab.t
	tab.visit("?")
	tab.enter(`#views a[href="?view=explore"]`)
	tab.tabTo("#period")
	tab.press(kb.ArrowDown)
	tab.shows(".title", "Last 7 days")
	tab.settle()
	team, cost := tab.text("#series tbody th"), tab.text("#series tbody td")
	tab.enter("#series tbody th a")
	tab.shows("#filters", "Team "+team)
	tab.shows("#metric-cost", cost)
	tab.shows("#series h2", "Cost by key")

	tab.enter("#metric-requests")
	assert.Equal(t, "metric-requests", pageValue[string](tab, `document.activeElement.id`))
	tab.tabTo("#chart")
	tab.press(kb.End)
	tab.press(strings.Repeat(kb.PageUp, 10), chromedp.KeyModifiers(chromedp.ModifierShift))
	tab.shows(".tip", " – ")
	tab.press(kb.Enter)
	tab.settle()
	assert.Contains(t, tab.query(), "from=")

	tab.enter("#custom")
	tab.fits("dates")
	pageValue[string](tab, `(form => form.from.value = form.to.value)(document.querySelector("dialog form"))`)
	tab.press(kb.Enter)
	tab.shows("dialog .error", "must begin before it ends")
	pageValue[string](tab, `document.querySelector("dialog form").from.value = "2026-01-01T09:30"`)
	tab.press(kb.Enter)
	tab.settle()
	assert.Contains(t, tab.query(), "from=2026-01-01T09")
	assert.Zero(t, tab.count("dialog[open]"))

	tab.enter("#add-filter")
	tab.fits("filter")
	tab.press("Tok" + kb.Tab + "100" + kb.Enter)
	tab.shows("#filters", "Tokens ≥ 100")
	tab.settle()
	tab.enter(`#views a[href^="?view=requests"]`)
	tab.enter("#sort-tokens")
	tab.shows("#requests h2", "Tokens, highest first")
	tab.shows("#requests tbody tr", team)
	tab.enter("#sort-cost")
	tab.shows("#requests h2", "Cost, highest first")
	tab.enter("#sort-cost")
	tab.shows("#requests h2", "Cost, lowest first")
	tab.enter("#requests tbody a")
	tab.shows("#request", "Team "+team, "Prefill", "Trace id")
	tab.enter(`#request a[href^="?view=run"]`)
	tab.shows("#totals", "Calls", "Waste")
	tab.enter("#calls tbody a")
	tab.shows("#request", "Decode")
}

func aSlowReplicaIsFound(tab *pageTab, links demoLinks) {
	t := tab.t
	tab.visit(links.incident)
	tab.shows(".findings li", "Slow replica")
	tab.enter(".findings a")
	found, err := url.ParseQuery(tab.query()[1:])
	require.NoError(t, err)
	replica := found.Get("replica")
	require.NotEmpty(t, replica)
	tab.shows("#requests tbody tr", replica)

	// The slowest requests of the same hours, found with the pointer and then with the keys.
	tab.visit("?view=latency&from=" + found.Get("from") + "&to=" + found.Get("to") + "&pool=sim-large&status=ok")
	box := pageValue[[]float64](tab, `(b => [b.left, b.top, b.right, b.bottom])(document.querySelector("#heatmap").getBoundingClientRect())`)
	bottom := box[1] + 0.35*(box[3]-box[1])
	tab.do(chromedp.MouseEvent(input.DispatchMouseEventTypeMousePressed, box[0]+1, box[1]+1, chromedp.ButtonLeft, chromedp.ClickCount(1)),
		chromedp.MouseEvent(input.DispatchMouseEventTypeMouseMoved, box[2]-1, bottom, chromedp.ButtonLeft),
		chromedp.MouseEvent(input.DispatchMouseEventTypeMouseReleased, box[2]-1, bottom, chromedp.ButtonLeft, chromedp.ClickCount(1)))
	tab.shows("#comparison", "How the region differs", "Region:")
	assert.Equal(t, replica, pageValue[string](tab, `document.querySelector('[aria-label="By Replica"] tbody th').textContent`))

	tab.enter("#measure-duration")
	require.Zero(t, tab.count("#comparison"))
	tab.tabTo("#heatmap")
	tab.press(kb.Home + kb.ArrowUp)
	tab.press(kb.End+strings.Repeat(kb.ArrowUp, 20), chromedp.KeyModifiers(chromedp.ModifierShift))
	selected := tab.text(".tip strong")
	tab.press(kb.Enter)
	tab.shows("#comparison", "Region: "+selected)
	tab.enter("#comparison tbody a")
	tab.shows("#requests tbody", " s")
	tab.shows("#filters", "Duration ≥")

	tab.visit("?view=why")
	tab.tabTo("#since")
	tab.press("3d" + kb.Enter)
	tab.shows(".title", "against")
	assert.Equal(t, "?view=why&since=3d", tab.query())
}
