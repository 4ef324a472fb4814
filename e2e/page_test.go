//go:build live

package e2e

import (
	"bytes"
	"context"
	"encoding/csv"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/emulation"
	cdplog "github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/internal/model/sighting"
)

// TestPage has one browser for all its parts, and they take turns, since only the tab in front is drawn.
func TestPage(t *testing.T) {
	t.Parallel()
	b := openBrowser(t)
	s := newStack(t, setup{token: "closer", extra: testPool + `
timezone: Europe/Madrid
request_retention: 0s
cost_centres: {teams: [{team: mine, cost_centre: "4100"}, {team: rival, cost_centre: "4100"}, {team: mover, cost_centre: "5200"}]}
auth: {ingest: ingest, read: reader, close: closer, teams: [{token: of-team, teams: mine}]}`})
	s.recordRivals(t, lastMonthsMiddle())
	recordHostileAndHuge(t, s)

	t.Run("HostileNamesStayText", func(t *testing.T) { hostileNamesStayText(t, b, s) })
	t.Run("HugeListsArePaged", func(t *testing.T) { hugeListsArePaged(t, b, s) })
	t.Run("PanelsFailAloneAndShowNothingStale", func(t *testing.T) { panelsFailAloneAndShowNothingStale(t, b, s) })
	t.Run("ATeamSeesOnlyItsOwn", func(t *testing.T) { aTeamSeesOnlyItsOwn(t, b, s) })
	t.Run("AMonthIsInvoicedAndClosedByKeyboard", func(t *testing.T) { aMonthIsInvoicedAndClosedByKeyboard(t, b, s) })
	t.Run("SaysWhatIsMissing", func(t *testing.T) { saysWhatIsMissing(t, b) })
	t.Run("ChargedProvidersCount", func(t *testing.T) { chargedProvidersCount(t, b) })
	t.Run("TheDemo", func(t *testing.T) { exploreTheDemo(t, b) })
}

// pageViews are those in the menu.
var pageViews = []string{"overview", "explore", "latency", "requests", "why", "pools", "statement", "alerts"}

type pageBrowser struct {
	ctx       context.Context
	downloads string
}

func openBrowser(t *testing.T) *pageBrowser {
	t.Helper()
	program, err := exec.LookPath("chromium")
	require.NoError(t, err)
	downloads := t.TempDir()
	ctx, cancel := chromedp.NewExecAllocator(context.WithoutCancel(t.Context()), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.Flag("no-sandbox", os.Geteuid() == 0), chromedp.Env("TZ=America/Los_Angeles"),
		chromedp.Flag("disable-background-networking", true), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"), chromedp.Flag("hide-scrollbars", true), chromedp.Flag("disable-lcd-text", true),
	)...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	_, err = chromedp.CallBrowser(ctx, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{
		Behavior: browser.SetDownloadBehaviorBehaviorAllow, DownloadPath: downloads,
	})
	require.NoError(t, err)
	return &pageBrowser{ctx, downloads}
}

// pageTab is a tab of Chromium that records dialogs, exceptions and console errors, which include breaches of the policy.
type pageTab struct {
	t         *testing.T
	ctx       context.Context
	downloads string

	mu       sync.Mutex
	problems []string
}

func (b *pageBrowser) open(t *testing.T, address string) *pageTab {
	t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, 4*patience)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	tab := &pageTab{t: t, ctx: ctx, downloads: b.downloads}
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
	tab.settle()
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

func (p *pageTab) text(selector string) string {
	p.t.Helper()
	return pageValue[string](p, fmt.Sprintf(`document.querySelector(%q)?.innerText ?? ""`, selector))
}

func (p *pageTab) count(selector string) int {
	p.t.Helper()
	return pageValue[int](p, fmt.Sprintf(`document.querySelectorAll(%q).length`, selector))
}

func (p *pageTab) query() string {
	p.t.Helper()
	return pageValue[string](p, `location.search`)
}

// settle waits until no panel is loading, and the charts are drawn.
func (p *pageTab) settle() {
	p.t.Helper()
	p.do(chromedp.Evaluate[chromedp.Void](`new Promise(function check(done) {
		const ready = document.querySelector("h1") && !document.querySelector("[aria-busy], .plot svg:empty");
		requestAnimationFrame(() => ready ? done() : check(done));
	})`, chromedp.EvalAwaitPromise))
}

// move changes the address as the browser's history does, which is quicker than loading the page again.
func (p *pageTab) move(query string) {
	p.t.Helper()
	p.do(chromedp.Evaluate[chromedp.Void](fmt.Sprintf(`history.pushState(null, "", new URL(%q, document.URL)); void dispatchEvent(new Event("popstate"))`, query)))
}

// visit shows an address, and requires that every panel of it loads.
func (p *pageTab) visit(query string) {
	p.t.Helper()
	p.move(query)
	p.settle()
	require.Empty(p.t, p.text(".error"), query)
	assert.NotRegexp(p.t, `undefined|NaN|\bnull\b|\[object`, p.text("main"), query)
}

func (p *pageTab) press(keys string, options ...chromedp.KeyOption) {
	p.t.Helper()
	p.do(chromedp.KeyEvent(keys, options...))
}

// tabTo presses Tab until the element has the focus.
func (p *pageTab) tabTo(selector string) {
	p.t.Helper()
	for range 200 {
		position := pageValue[int](p, fmt.Sprintf(`(e => e ? document.activeElement.compareDocumentPosition(e) : -1)(document.querySelector(%q))`, selector))
		const before = 2
		switch {
		case position == 0:
			return
		case position > 0 && position&before != 0:
			p.press(kb.Tab, chromedp.KeyModifiers(chromedp.ModifierShift))
		default:
			require.Positive(p.t, position, "there is no %s in %q", selector, p.text("main"))
			p.press(kb.Tab)
		}
	}
	require.Fail(p.t, "the keyboard does not reach "+selector)
}

// enter uses a link or a button by keyboard.
func (p *pageTab) enter(selector string) {
	p.t.Helper()
	p.tabTo(selector)
	p.press(kb.Enter)
	p.settle()
}

func (p *pageTab) click(selector string) {
	p.t.Helper()
	p.do(chromedp.Click(chromedp.CSS(selector)))
	p.settle()
}

func (p *pageTab) search(id string) {
	p.t.Helper()
	p.do(chromedp.Evaluate[chromedp.Void](`document.activeElement.blur()`), chromedp.KeyEvent("/"))
	// chromedp types a key's character even where the page has taken the key.
	p.do(chromedp.Evaluate[chromedp.Void](`document.activeElement.select()`), chromedp.KeyEvent(id+kb.Enter))
	p.settle()
}

// download clicks an element, and returns the file that this saves.
func (p *pageTab) download(selector string) (content []byte) {
	p.t.Helper()
	p.click(selector)
	await(p.t, func() error {
		files, err := os.ReadDir(p.downloads)
		if err != nil || len(files) != 1 || !strings.HasPrefix(files[0].Name(), "gputoll-") || strings.HasSuffix(files[0].Name(), ".crdownload") {
			return fmt.Errorf("%s saved %v", selector, files)
		}
		name := filepath.Join(p.downloads, files[0].Name())
		if content, err = os.ReadFile(name); err != nil {
			return err
		}
		return os.Remove(name)
	})
	return content
}

func (p *pageTab) downloadCSV(selector string) [][]string {
	p.t.Helper()
	rows, err := csv.NewReader(bytes.NewReader(bytes.TrimPrefix(p.download(selector), []byte("\ufeff")))).ReadAll()
	require.NoError(p.t, err)
	return rows
}

func (p *pageTab) resize(width int64) {
	p.t.Helper()
	p.do(chromedp.EmulateViewport(width, 900))
	p.settle()
}

// fits checks that neither the page nor a table has to be scrolled sideways.
// With PAGE_SCREENSHOTS set to a directory, it leaves a light and a dark picture there.
func (p *pageTab) fits(name string) {
	p.t.Helper()
	assert.Empty(p.t, pageValue[[]string](p, `[document.documentElement, ...document.querySelectorAll(".scroll, .card, dialog, #views")]
		.filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.innerText.slice(0, 80))`), name)
	dir := os.Getenv("PAGE_SCREENSHOTS")
	if dir == "" {
		return
	}
	for _, scheme := range []string{"dark", "light"} {
		_, err := chromedp.Call(p.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}},
		})
		require.NoError(p.t, err)
		picture, err := chromedp.Run(p.ctx, chromedp.FullScreenshot(100))
		require.NoError(p.t, err)
		require.NoError(p.t, os.WriteFile(filepath.Join(dir, name+"-"+scheme+".png"), picture, 0o600))
	}
}

const phoneWidth = 375

func postSightings(t *testing.T, s *stack, all []*sighting.Sighting) {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.client.URL+sighting.Route, bytes.NewReader(sighting.EncodeBatch(all)))
	require.NoError(t, err)
	request.Header = http.Header{"Authorization": {"Bearer ingest"}, "Content-Type": {sighting.ContentType}}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Equal(t, http.StatusNoContent, response.StatusCode)
}
