//go:build live

package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/export"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

const (
	scriptName, quotedName, formulaName = `<script>alert(1)</script>`, `O'Neil "R&D" <img src=x onerror=alert(2)>`, `=cmd|' /C calc'!A0`
	hugeTeams, hugeRun                  = 700, 3000
)

// Each kind of data has a month of its own.
func hostileTime() time.Time { return lastMonthsMiddle().AddDate(0, -1, 0) }
func hugeTime() time.Time    { return lastMonthsMiddle().AddDate(0, -2, 0) }

func recordHostileAndHuge(t *testing.T, s *stack) {
	t.Helper()
	var all []*sighting.Sighting
	for i, name := range []string{scriptName, scriptName, quotedName, formulaName, strings.Repeat("W", 120), "__proto__", "a&view=b#c", "\u202eevil", ""} {
		call := ledgertest.Call(name, hostileTime().Add(time.Duration(i)*time.Minute))
		call.Model, call.CallID = "acme/"+name, fmt.Sprint("hostile-", i)
		call.Caller = sighting.Caller{Team: name, Organization: name, Key: name, KeyOwner: name, EndUser: name, Session: name, Tags: []string{name + "!"}}
		engine := ledgertest.Engine(call)
		engine.Replica = name
		engine.Timings = sighting.Timings{Queue: 12 * time.Millisecond, FirstToken: 212 * time.Millisecond, Prefill: 200 * time.Millisecond, Decode: 700 * time.Millisecond}
		all = append(all, call, engine)
	}
	for i := range hugeRun {
		call := ledgertest.Call(fmt.Sprintf("team-%03d", i%hugeTeams), hugeTime().Add(time.Duration(i)*time.Second))
		call.Caller.Session, call.Tokens.Input = "endless", 1_000_000
		all = append(all, call)
	}
	postSightings(t, s, all)
}

func hostileNamesStayText(t *testing.T, b *pageBrowser, s *stack) {
	for _, route := range []string{"/", "/assets/main.js"} {
		_, err := (&api.Client{URL: s.client.URL}).Do(t.Context(), http.MethodGet, route, nil)
		require.ErrorContains(t, err, "auth.read")
	}
	proxy := httptest.NewServer(http.StripPrefix("/tools/gpu", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.httpAddr})))
	t.Cleanup(proxy.Close)
	month := "?month=" + hostileTime().Format("2006-01")
	tab := b.open(t, "http://anyone:reader@"+proxy.Listener.Addr().String()+"/tools/gpu/"+month)
	tab.shows("#payers", scriptName, quotedName, "Platform")
	assert.Contains(t, columnsOf(tab.downloadCSV("#payers .csv"), "team"), []string{"'" + formulaName})
	for _, format := range export.Formats {
		if file := tab.download(fmt.Sprintf("[data-format=%q]", format)); format != export.XLSX && format != export.Journal {
			assert.Contains(t, string(file), "alert(1)", format)
		}
	}

	tab.resize(phoneWidth)
	for name, view := range map[string]string{
		"statement": "statement", "explore": "explore", "tags": "explore&by=tag", "requests": "requests&sort=-cost", "pools": "pools",
		"latency": "latency&region_from=" + hostileTime().Add(-time.Hour).Format(time.RFC3339) + "&region_to=" + hostileTime().Add(90*time.Second).Format(time.RFC3339),
		"run":     "run&session=" + url.QueryEscape(scriptName), "request": "request&id=hostile-0", "why": "why&team=" + url.QueryEscape(scriptName),
	} {
		tab.visit(month + "&view=" + view)
		tab.shows("main", scriptName)
		assert.Zero(t, tab.count("#sample, main script, main img"), view)
		assert.NotContains(t, tab.text("main"), "\u202e", "a name must not reverse what follows it in %s", view)
		tab.fits("hostile-" + name)
	}

	tab.visit(month + "&view=explore")
	tab.click(`#series a[href*="view%3Db"]`)
	tab.shows("#filters", "Team a&view=b#c")
	tab.shows("#metric-requests", "Requests 1")

	tab.search(`x-litellm-call-id: "hostile-4"`)
	tab.shows("#request", "Succeeded", "Queue 12 ms", "Prefill 200 ms", "Decode 700 ms", "Gateway and network 88 ms", "1,000 in, 500 out", "€0.0007", "Key WWW", "User WWW", "Call id hostile-4")
	assert.InDeltaSlice(t, []float64{0.012, 0.2, 0.7, 0.088},
		pageValue[[]float64](tab, `[...document.querySelectorAll("#request .meter span")].map(e => e.offsetWidth / e.parentNode.offsetWidth)`), 0.01)
	assert.Contains(t, pageValue[string](tab, `document.querySelector("#request a[target]").href`), s.langfuse.URL+"/project/"+projectID+"/traces/")
	tab.fits("hostile-long")
	tab.search(quotedName + "?")
	tab.shows("#request", "No request has the id "+quotedName)
	tab.do(chromedp.Evaluate[chromedp.Void](`history.back()`))
	tab.shows("#request", "Decode 700 ms")

	for query, fault := range map[string]string{"?view=constructor": "no view named", "?view=explore&from=soon": "“soon” is not a date", "?view=requests&from=2026-02-01&to=2026-01-01": "must begin before"} {
		tab.move(query)
		tab.shows(".error", fault)
	}
	assert.Empty(t, tab.seenProblems())
}

func hugeListsArePaged(t *testing.T, b *pageBrowser, s *stack) {
	month := "?month=" + hugeTime().Format("2006-01")
	tab := b.open(t, "http://anyone:reader@"+s.httpAddr+"/"+month)
	assert.Equal(t, 25, tab.count("#payers tbody tr"))
	tab.fits("huge-statement")
	assert.Len(t, tab.downloadCSV("#payers .csv"), 1+hugeTeams+1, "the heading, the teams and the platform")
	tab.click("#payers .more")
	tab.click("#payers .more")
	assert.Equal(t, hugeTeams+1, tab.count("#payers tbody tr"))

	tab.visit(month + "&view=explore")
	tab.shows("#series", "team-011", "688 more teams", "1 to 12 of 700")
	tab.fits("huge-explore")
	tab.enter("#others")
	tab.shows("#series", "team-012", "13 to 24 of 700")

	tab.visit(month + "&view=requests&sort=time")
	tab.shows("#requests tbody tr", "team-000", ":00:00")
	tab.click("#next")
	tab.shows("#requests tbody tr", "team-050")

	tab.search("endless")
	tab.shows("#totals", "Cost €601.50", "Calls 3,000")
	assert.LessOrEqual(t, tab.count("#timeline a"), 200)
	tab.fits("huge-run")
	assert.Len(t, tab.downloadCSV(".title .csv"), 1+hugeRun)
	assert.Empty(t, tab.seenProblems())
}

func panelsFailAloneAndShowNothingStale(t *testing.T, b *pageBrowser, s *stack) {
	var broken atomic.Value
	broken.Store("none")
	held, service := hugeTime().Format("2006-01"), httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.httpAddr})
	arrived, cancelled := make(chan struct{}), make(chan struct{})
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case strings.HasSuffix(r.URL.Path, held):
			close(arrived)
			<-r.Context().Done()
			close(cancelled)
		case strings.HasSuffix(r.URL.Path, "/alerts") && broken.Load() == "firing":
			_, _ = io.WriteString(w, `{"alerts": [{"name": "SlowRequests", "state": "firing", "severity": "warning", "since": "2026-10-20T14:00:00Z", "summary": "Slow.", "fix": "Look.",
				"why": "https://elsewhere.invalid/?view=why&since=3d&team=mine"}]}`)
		case strings.Contains(r.URL.Path, broken.Load().(string)):
			http.Error(w, "<h1>Bad gateway</h1>", http.StatusBadGateway)
		default:
			service.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(proxy.Close)
	month := "?month=" + hostileTime().Format("2006-01")
	tab := b.open(t, "http://anyone:reader@"+proxy.Listener.Addr().String()+"/"+month)
	tab.shows("#downloads", "Excel")

	tab.move("?month=" + held)
	<-arrived
	assert.Zero(t, tab.count("#downloads a, #headline"), "nothing of the previous month stays while another loads")
	tab.visit(month)
	<-cancelled

	for _, c := range []struct{ route, view, failed, intact, text string }{
		{"/v1/series", "overview", "#spend", "#headline", "Total so far"},
		{"/v1/statements", "overview", "main", "#alerts", "Alerts now"},
		{"/v1/audit", "statement", "#history", "#payers", "Platform"},
		{"/v1/plan", "pools", "#losses", "#replicas", "Mean load"},
		{"/v1/comparison", "latency&region_min=1", "#comparison", "#heat", "Compare all"},
		{"/v1/series", "why", "#why-cost", "#findings", "CSV"},
	} {
		broken.Store(c.route)
		tab.move(month + "&view=" + c.view)
		tab.settle()
		tab.shows(c.failed+" .error", "status 502")
		tab.shows(c.intact, c.text)
		assert.Zero(t, tab.count(c.intact+" .error"), c.view)
	}
	broken.Store("/api/")
	for _, view := range append([]string{"run&id=x", "request&id=x"}, pageViews...) {
		tab.move(month + "&view=" + view)
		tab.shows(".error", "Could not load", "status 502")
		tab.settle()
		tab.fits("failing-" + strings.TrimSuffix(view, "&id=x"))
	}
	broken.Store("none")
	tab.enter(".error button")
	assert.Zero(t, tab.count(".error"))
	assert.NotEmpty(t, tab.seenProblems(), "the tab must notice console errors")

	broken.Store("firing")
	tab.visit("?view=alerts")
	tab.enter(`#alerts a[href^="?view=why"]`)
	tab.shows(".title", "against")
	assert.Equal(t, "?view=why&since=3d&team=mine", tab.query(), "an alert's link stays on this host")
}

func saysWhatIsMissing(t *testing.T, b *pageBrowser) {
	s := newStack(t, setup{extra: "alerts: {interval: 100ms, for: 0s}\n"})
	tab := b.open(t, s.client.URL)
	for view, text := range map[string]string{
		"overview": "Total so far unknown", "explore": "No requests in this period", "latency": "No requests in this period", "requests": "No requests in this period",
		"why": "Too little data", "pools": "No pool is configured", "statement": "Nothing is charged", "alerts": "Nothing is firing", "run&id=x": "No request has the id x",
	} {
		tab.visit("?view=" + view)
		tab.shows("main", text)
		tab.fits("empty-" + strings.TrimSuffix(view, "&id=x"))
	}

	var calls []*sighting.Sighting
	for i := range 6 {
		calls = append(calls, ledgertest.Call("a", time.Now().Add(-time.Duration(i+1)*time.Second)))
	}
	postSightings(t, s, calls)
	await(t, func() error {
		alerts, err := s.client.Do(t.Context(), http.MethodGet, "/api/v1/alerts", nil)
		if err == nil && !bytes.Contains(alerts, []byte(`"firing"`)) {
			return fmt.Errorf("nothing fires in %s", alerts)
		}
		return err
	})
	tab.visit("?view=explore")
	tab.shows("main", "Cost unknown", "9K tokens have no price")
	tab.visit("?id=" + calls[0].ResponseID)
	tab.shows("#request", "Cost unknown no pool prices it", "Queue unknown", "Not broken down 1 s")
	tab.visit("?view=alerts")
	tab.shows("#alerts", "ZeroSpend", "cause: no_price", "Add the model to a pool")
	assert.Contains(t, columnsOf(tab.downloadCSV(".csv"), "name", "state"), []string{"ZeroSpend", "firing"})
	tab.resize(phoneWidth)
	tab.tabTo(`#alerts a[href^="runbooks"]`)
	_, err := chromedp.RunResponse(tab.ctx, chromedp.KeyEvent("\r"))
	require.NoError(t, err)
	tab.shows(".runbook h2", "Meaning")
	tab.fits("runbook-phone")
	assert.Empty(t, tab.seenProblems())

	tab.do(chromedp.Navigate(s.client.URL + "/?month=soon"))
	tab.shows(".error", "Could not load the month", "soon")
	s.service.kill()
	tab.search("anything")
	tab.shows("#request", "gputoll does not answer")
}
