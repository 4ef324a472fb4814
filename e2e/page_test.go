//go:build live

package e2e

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	cdplog "github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/export"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
	"github.com/gputoll/gputoll/internal/transport/replay"
)

// pageTab is a tab of Chromium that records dialogs, exceptions and console errors, which include breaches of the policy.
type pageTab struct {
	t   *testing.T
	ctx context.Context

	mu       sync.Mutex
	problems []string
}

func openPageTab(t *testing.T, address string) *pageTab {
	t.Helper()
	program, err := exec.LookPath("chromium")
	require.NoError(t, err)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), 2*patience)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0),
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("hide-scrollbars", true), chromedp.Flag("disable-lcd-text", true),
	)...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	tab := &pageTab{t: t, ctx: ctx}
	require.NoError(t, chromedp.Listen(ctx, func(event any) {
		tab.mu.Lock()
		defer tab.mu.Unlock()
		switch event := event.(type) {
		case *page.EventJavascriptDialogOpening:
			tab.problems = append(tab.problems, "dialog: "+event.Message)
		case *runtime.EventExceptionThrown:
			tab.problems = append(tab.problems, fmt.Sprintf("%+v", event.ExceptionDetails.Exception))
		case *cdplog.EventEntryAdded:
			if event.Entry.Level == "error" {
				tab.problems = append(tab.problems, event.Entry.Text+" "+event.Entry.URL)
			}
		}
	}))
	tab.do(chromedp.EmulateViewport(1280, 900), chromedp.Navigate(address))
	return tab
}

func (p *pageTab) do(steps ...chromedp.Action[chromedp.Void]) {
	p.t.Helper()
	require.NoError(p.t, chromedp.Do(p.ctx, steps...))
}

func (p *pageTab) seenProblems() []string {
	p.mu.Lock()
	defer p.mu.Unlock()
	return slices.Clone(p.problems)
}

func pageValue[T any](p *pageTab, expression string) T {
	p.t.Helper()
	value, err := chromedp.Run(p.ctx, chromedp.Evaluate[T](expression))
	require.NoError(p.t, err, expression)
	return value
}

// shows waits until an element's visible text, with its white space collapsed, has all the texts.
func (p *pageTab) shows(selector string, texts ...string) {
	p.t.Helper()
	await(p.t, func() error {
		shown := pageValue[string](p, fmt.Sprintf(`(e => e?.checkVisibility() ? e.innerText.replace(/\s+/g, " ") : "")(document.querySelector(%q))`, selector))
		for _, text := range texts {
			if !strings.Contains(shown, text) {
				return fmt.Errorf("%s lacks %q in %q; problems: %q", selector, text, shown, p.seenProblems())
			}
		}
		return nil
	})
}

func (p *pageTab) search(id string) {
	p.t.Helper()
	p.do(chromedp.Evaluate[chromedp.Void](`(e => { e.focus(); e.select() })(document.getElementById("id"))`), chromedp.KeyEvent(id+kb.Enter))
}

// fits checks that nothing sticks out at a width. With PAGE_SCREENSHOTS set to a directory, it leaves a picture there.
func (p *pageTab) fits(name string, width int64, scheme string) {
	p.t.Helper()
	_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
		Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
	})
	require.NoError(p.t, err)
	p.do(chromedp.EmulateViewport(width, 900),
		chromedp.Evaluate[chromedp.Void](`new Promise(done => requestAnimationFrame(() => requestAnimationFrame(() => done())))`, chromedp.EvalAwaitPromise))
	assert.Equal(p.t, width, pageValue[int64](p, `document.documentElement.scrollWidth`))
	if dir := os.Getenv("PAGE_SCREENSHOTS"); dir != "" {
		picture, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
		require.NoError(p.t, err)
		require.NoError(p.t, os.WriteFile(filepath.Join(dir, name+".png"), picture, 0o600))
	}
}

// pageTraffic sends a request for each team, moved so that the last has just ended.
func pageTraffic(t *testing.T, s *stack, teams ...string) {
	t.Helper()
	shift := time.Since(spantest.Epoch) - time.Duration(len(teams)+1)*time.Second
	for i, team := range teams {
		traces := newRequest(uint64(i+1), team, time.Second).traces()
		replay.Shift(traces, shift)
		s.send(t, traces)
	}
	s.drain(t)
}

func TestPageShowsHostileTeamsAsTextBehindAPrefixAndAToken(t *testing.T) {
	const script, quotes = `<script>alert(1)</script>`, `O'Neil "R&D" <img src=x onerror=alert(2)>`
	s := newStack(t, setup{token: "reader", extra: testPool + "auth: {read: [reader]}\n"})
	pageTraffic(t, s, script, script, script, quotes, quotes, strings.Repeat("W", 120), "a", "b", "c", "d", "e", "")

	for _, route := range []string{"/", "/assets/main.js"} {
		_, err := (&api.Client{URL: s.client.URL}).Do(t.Context(), http.MethodGet, route, nil)
		require.ErrorContains(t, err, "auth.read")
	}
	proxy := httptest.NewServer(http.StripPrefix("/tools/gpu", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: s.httpAddr})))
	t.Cleanup(proxy.Close)
	tab := openPageTab(t, "http://anyone:reader@"+proxy.Listener.Addr().String()+"/tools/gpu/")

	tab.shows("#teams", script, quotes, "Platform")
	tab.shows(".legend", script+" €0.0021", quotes+" €0.0014", "Others (2 teams) €0.0014", "Unattributed €0.0007", "Whole month €0.0084")
	tab.shows("#pools", "Pool main", "Coverage unknown", "Utilisation unknown", "Output €1.000000")
	tab.shows("#alerts", "Nothing is firing")
	assert.False(t, pageValue[bool](tab, `!!document.querySelector("#sample, main script, main img")`))

	tab.do(chromedp.Focus(chromedp.CSS(".plot")), chromedp.KeyEvent(kb.ArrowRight))
	tab.shows(".legend li", time.Now().UTC().AddDate(0, 0, 1-time.Now().UTC().Day()).Format("Mon 2 Jan"))

	tab.search("chatcmpl-1x")
	tab.shows("#request", script, "Succeeded", "Queue 12 ms", "Prefill 200 ms", "Decode 700 ms", "Gateway and network 88 ms", "1,000 in, 500 out", "€0.0007")
	assert.InDeltaSlice(t, []float64{0.088, 0.012, 0.2, 0.7},
		pageValue[[]float64](tab, `[...document.querySelectorAll("#request .meter span")].map(e => e.offsetWidth / e.parentNode.offsetWidth)`), 0.01)
	assert.Equal(t, s.langfuse.URL+"/project/"+projectID+"/traces/"+spantest.TraceID(1).String(), pageValue[string](tab, `document.querySelector("#request a").href`))
	assert.Equal(t, "?id=chatcmpl-1x", pageValue[string](tab, `location.search`))
	tab.fits("hostile-narrow", 390, "light")

	tab.search(script)
	tab.shows("#request", "No request has the id "+script)
	tab.do(chromedp.Evaluate[chromedp.Void](`history.back()`))
	tab.shows("#request", "Decode 700 ms")

	downloads := t.TempDir()
	_, err := chromedp.CallBrowser(tab.ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{
		Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: downloads,
	})
	require.NoError(t, err)
	for _, format := range export.Formats {
		tab.do(chromedp.Click(chromedp.CSS(fmt.Sprintf("[data-format=%q]", format))))
		await(t, func() error {
			file, err := os.ReadFile(filepath.Join(downloads, "gputoll-"+statement.MonthOf(time.Now().UTC()).String()+format.Extension()))
			if err == nil && format != export.XLSX && format != export.Journal && !bytes.Contains(file, []byte("alert(1)")) {
				return fmt.Errorf("the %s file lacks the team: %s", format, file)
			}
			return err
		})
	}
	assert.Empty(t, tab.seenProblems())
}

func TestPageSaysWhatIsMissing(t *testing.T) {
	s := newStack(t, setup{extra: "alerts: {interval: 100ms, for: 0s}\n"})
	tab := openPageTab(t, s.client.URL)
	tab.shows("main", "No pool is configured", "Cost so far unknown", "No requests in this month", "Nothing is charged", "Nothing is firing")
	tab.fits("empty", 1280, "light")

	pageTraffic(t, s, "a", "a", "a", "a", "a", "a")
	await(t, func() error {
		alerts, err := s.client.Do(t.Context(), http.MethodGet, "/api/v1/alerts", nil)
		if err == nil && !bytes.Contains(alerts, []byte(`"firing"`)) {
			return fmt.Errorf("nothing fires in %s", alerts)
		}
		return err
	})
	tab.do(chromedp.Navigate(s.client.URL + "/?id=chatcmpl-1x"))
	tab.shows("main", "Cost unknown no pool prices it", "have no priced tokens")
	tab.shows("#alerts", "ZeroSpend", "cause: no_price", "Add the model to a pool", "Runbook")
	runbook, err := url.Parse(pageValue[string](tab, `document.querySelector("#alerts a").href`))
	require.NoError(t, err)
	_, err = s.client.Do(t.Context(), http.MethodGet, runbook.Path, nil)
	require.NoError(t, err)
	tab.fits("unpriced-narrow", 390, "light")
	assert.Empty(t, tab.seenProblems())

	tab.do(chromedp.Navigate(s.client.URL + "/?month=soon"))
	tab.shows("#notices", "Could not load the month", "soon")
	assert.NotEmpty(t, tab.seenProblems(), "the tab must notice console errors")
	s.service.kill()
	tab.search("anything")
	tab.shows("#request", "gputoll does not answer")
}

func TestPageOfTheDemo(t *testing.T) {
	address := freeAddresses(t, 1)[0]
	demo := start(t, filepath.Join(binDir, "gputoll"), nil, "demo", "--serve", "--listen", address)
	var id []string
	await(t, func() error {
		if id = regexp.MustCompile(`An id to search for: +(\S+)\n`).FindStringSubmatch(demo.output()); id == nil {
			return fmt.Errorf("no id in %q", demo.output())
		}
		return nil
	})
	assert.Contains(t, demo.output(), "http://"+address+"/")
	assert.NotContains(t, demo.output(), "sample-", "the printed cost is that of the recording")

	// Last month is whole on any day.
	last := statement.MonthOf(time.Now().UTC()) - 1
	client := &api.Client{URL: "http://" + address}
	whole, err := client.Statement(t.Context(), last, "")
	require.NoError(t, err)
	require.GreaterOrEqual(t, len(whole.Pools), 2) // the simulated pool's minutes can begin in it
	for _, pool := range whole.Pools[:2] {
		assert.InDelta(t, 0.35, pool.Utilization.InexactFloat64(), 0.2, pool.Name)
		assert.True(t, pool.UnmeteredHours.IsZero(), pool.Name)
	}

	tab := openPageTab(t, client.URL)
	tab.shows("#sample", "Sample data")
	tab.shows("#pools", "Pool h100", "Pool l4", "Pool simulated", "per GPU-hour")
	tab.shows("#alerts", "cause: gateway_price")
	tab.fits("page", 1280, "light")
	tab.search(id[1])
	tab.shows("#request", "vllm-a", "Prefill")
	tab.fits("demo-dark", 1280, "dark")
	tab.fits("demo-narrow", 390, "light")

	tab.do(chromedp.Focus(chromedp.CSS("#month")), chromedp.KeyEvent(kb.ArrowDown))
	tab.shows("#period", "Ended, not yet closed")
	assert.Contains(t, strings.ReplaceAll(pageValue[string](tab, `document.querySelector("#headline dd").innerText`), ",", ""), whole.PoolCost.String())
	assert.Equal(t, whole.To.AddDate(0, 0, -1).Day(), pageValue[int](tab, `document.querySelectorAll(".plot rect.c1").length`))
	assert.Empty(t, tab.seenProblems())
	demo.stop(t)
}
