//go:build live

package e2e

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/statement"
)

// lastMonthsMiddle is in a month that has ended both in UTC and in Madrid.
func lastMonthsMiddle() time.Time {
	now := time.Now().UTC()
	return time.Date(now.Year(), now.Month()-1, 15, 9, 0, 0, 0, time.UTC)
}

func aMonthIsInvoicedAndClosedByKeyboard(t *testing.T, b *pageBrowser, s *stack) {
	month := statement.MonthOf(lastMonthsMiddle())
	view := "?month=" + month.String()
	tab := b.open(t, "http://anyone:reader@"+s.httpAddr+"/"+view)
	tab.shows("#closing", "Not ready to close", "It takes the right to close")
	assert.Zero(t, tab.count("#closing button"))
	tab.shows("#payers", "US$6.00", "about €5.45, at 1.1 USD per EUR")

	tab.enter("#by-organization")
	tab.enter(`#payers a[href*="organization=mine-org"]`)
	tab.shows("#payers", "Organisation mine-org", "4100", "5200", "Total 100.0% €0.60")
	tab.enter(`#payers a[href*="cost_centre=5200"]`)
	assert.Equal(t, [][]string{{"mover", "0.30"}}, columnsOf(tab.downloadCSV("#payers .csv"), "team", "total"))

	tab.visit("?month=2019-01")
	tab.shows("main", "January 2019 has no pool and no usage")
	assert.NotContains(t, tab.text("main"), "Ready")
	tab.visit("?month=2199-01")
	tab.shows("main", "January 2199 has not begun")
	assert.NotContains(t, tab.text("main"), "needs")
	assert.Empty(t, tab.seenProblems())

	tab.do(chromedp.Navigate("http://anyone:closer@" + s.httpAddr + "/" + view))
	tab.resize(phoneWidth)
	tab.enter("#invoice")
	tab.press(kb.Tab + "-5" + kb.Tab + kb.Tab + "INV-1" + kb.Tab + "Ann" + kb.Enter)
	tab.shows("dialog .error", "-5")
	tab.tabTo("[name=amount]")
	tab.press("7000" + kb.Enter)
	tab.shows("dialog", "This records INV-1: €7,000.00 for main")
	tab.fits("invoice-phone")
	open, err := s.client.Statement(t.Context(), month, "")
	require.NoError(t, err)
	require.Nil(t, open.Pools[0].Invoice, "the first press only checks")
	tab.press(kb.Enter)
	tab.shows("#history", "INV-1: €7,000.00 for main", "Ann")
	tab.shows("#headline", "Total €7,000.00")

	tab.enter("#close")
	tab.press("month end" + kb.Tab + "Ann" + kb.Enter)
	tab.shows("#closing", "Forced: month end")
	closed, err := s.client.Statement(t.Context(), month, "")
	require.NoError(t, err)
	madrid, err := time.LoadLocation("Europe/Madrid")
	require.NoError(t, err)
	tab.shows("#closing", "By Ann on", closed.Closing.At.In(madrid).Format("2006, 15:04")+" (Europe/Madrid)")

	tab.enter("#invoice")
	tab.press(kb.Tab + "110" + kb.Tab + "usd" + kb.Tab + "INV-2" + kb.Tab + "Ann" + kb.Enter)
	tab.shows("dialog", "€100.00 for main (US$110.00 at 1.1 USD per EUR)", "It adds to INV-1", "becomes a correction")
	tab.press(kb.Enter)
	tab.shows("#history", "after the close")
	tab.fits("closed-phone")

	tab.resize(1280)
	tab.visit("?month=" + (month + 1).String())
	tab.shows("#headline", "Corrections €100.00 To "+lastMonthsMiddle().Format("January 2006"))
	tab.shows("#corrections", "and corrections of €100.00 make the total of "+tab.text("#headline dd"))
	tab.fits("corrected")

	tab.visit(view)
	tab.enter("#reopen")
	tab.press("late invoice" + kb.Tab + "Ann" + kb.Enter)
	tab.shows("#headline", "Total €7,100.00")
	tab.settle()
	tab.enter(`#history a[href*="revision=1"]`)
	tab.shows("main", "This is revision 1", "Total €7,000.00")
	assert.Contains(t, string(tab.download(`[data-format="json"]`)), closed.Closing.Checksum)
	for _, problem := range tab.seenProblems() {
		assert.Contains(t, problem, "400", "only the wrong amount was refused")
	}

	// The browser holds the closer's password, and would add it to a form that another site posts.
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!doctype html><form method="post" action="%s/api/v1/statements/%s/close?force=x"><button>Go</button></form>`, s.client.URL, month)
	}))
	t.Cleanup(other.Close)
	tab.do(chromedp.Navigate(other.URL))
	_, err = chromedp.RunResponse(tab.ctx, chromedp.Click(chromedp.CSS("button")))
	require.NoError(t, err)
	tab.shows("body", "a page of another origin may change nothing")
	open, err = s.client.Statement(t.Context(), month, "")
	require.NoError(t, err)
	assert.Equal(t, statement.Open, open.Status)
}

// columnsOf returns the named columns of a file's rows.
func columnsOf(file [][]string, names ...string) (rows [][]string) {
	for _, row := range file[1:] {
		var cells []string
		for _, name := range names {
			for i, heading := range file[0] {
				if heading == name {
					cells = append(cells, row[i])
				}
			}
		}
		rows = append(rows, cells)
	}
	return rows
}
