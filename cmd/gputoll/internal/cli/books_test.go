package cli

import (
	"log/slog"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/export"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// serveBooks returns a function that runs a command against a ledger in which the team search used 1.00 in January 2026.
func serveBooks(t *testing.T) func(command string) (string, error) {
	cfg := ledgertest.Config(t, ledgertest.Pool+`  - {name: small, from: 2026-01-01, gpus: 1, cost_per_gpu_hour: 1, models: [s], price_per_million: {input: 1, output: 1}}
usd_rate: 1.25
cost_centres: {teams: [{team: search, cost_centre: "4711"}]}`)
	usage, store := ledgertest.Open(t, t.TempDir())
	call := ledgertest.Call("search", time.Date(2026, time.January, 15, 0, 0, 0, 0, time.UTC))
	call.Tokens = sighting.Tokens{Output: 1_000_000}
	require.NoError(t, usage.Record(t.Context(), []*sighting.Sighting{call}))
	routes := &api.Server{
		Ledger: usage, Books: statement.NewBooks(usage, store, cfg.StatementSettings(), api.Exports), Tariff: cfg.Tariff,
		Logger: slog.New(slog.DiscardHandler), Metrics: prometheus.NewRegistry(),
	}
	server := httptest.NewServer(routes.Handler(api.Tokens{}))
	t.Cleanup(server.Close)
	return func(command string) (string, error) {
		var out strings.Builder
		cmd := NewCommand()
		cmd.SetOut(&out)
		cmd.SetIn(strings.NewReader(""))
		cmd.SetArgs(append(strings.Fields(command), "--url", server.URL))
		err := cmd.ExecuteContext(t.Context())
		return out.String(), err
	}
}

func TestAMonthIsBilledAdjustedClosedAndReopened(t *testing.T) {
	try := serveBooks(t)
	run := func(command string) string {
		out, err := try(command)
		require.NoError(t, err, command)
		return out
	}
	const bill = "bill 2026-01 main,small 1000 --split gpu_hours --currency usd --id INV-7 --by ann"
	assert.Contains(t, run(bill+" --dry-run"), "Would record EUR 800.00")
	assert.Equal(t, "Nothing has been recorded.\n", run("audit"))
	assert.Contains(t, run(bill), "pool small: EUR 160.00, billed as USD 200.00 at 1.25, invoice INV-7, split by gpu_hours")
	assert.Contains(t, run(bill), "Already recorded")
	assert.Contains(t, run("adjust 2026-01 0.40 --from-team search --to-cost-centre 4712 --reason pilot"),
		"2026-01-A1: EUR 0.40 from team search in cost centre 4711 to team search in cost centre 4712")
	assert.Contains(t, run("close 2026-01 --by ann"), "closed at EUR 800.00, by ann. Revision 1.", "invoiced pools need no observed hours")

	exports := func(flags string) (files []string) {
		for _, format := range export.Formats {
			files = append(files, run("statement 2026-01 --format "+string(format)+flags), run("statement 2026-01 --team search --format "+string(format)+flags))
		}
		return files
	}
	first := exports("")
	assert.Contains(t, run("reopen 2026-01 --reason wrong --by bob"), "Revision 1, of EUR 800.00, is kept")
	assert.Equal(t, first, exports(" --revision 1"))
	run("bill withdraw 2026-01 --id INV-7 --reason december")
	run("adjust withdraw 2026-01 --id 2026-01-A1 --reason cancelled")
	run("bill 2026-01 main=600,small=100.01 700.01 --split amounts")
	assert.Contains(t, run("bill 2026-01 small 50 --id B --gpu-hours 20"), "It replaces\n- pool small: EUR 100.01")
	assert.Contains(t, run("close 2026-01 --by ann"), "closed at EUR 650.00, by ann. Revision 2.")
	assert.Equal(t, first, exports(" --revision 1"))
	assert.Equal(t, exports(""), exports(" --revision 2"))
	assert.Contains(t, run("statement 2026-01 --revision 1"), "800.00")
	assert.Regexp(t, `(?s)invoice .*adjustment .*close .*reopen +EUR 800.00  by \(as stated\) bob.*reason: wrong.*withdrawal .*withdrawal .*invoice .*invoice .*close +EUR 650.00`, run("audit 2026-01"))
	assert.Equal(t, "Nothing has been recorded.\n", run("audit 2026-02"))
}

func TestBadAmountsAndNamesRecordNothing(t *testing.T) {
	try := serveBooks(t)
	for command, cause := range map[string]string{
		"bill 2026-01 main 7.450":                                                         `"7.450" is not an amount`,
		"bill 2026-01 main -5":                                                            "-5: an amount has no sign",
		"bill 2026-01 main,small 10":                                                      "give the rule with --split",
		"bill 2026-01 main,small 10 --split usage":                                        `not "usage"`,
		"bill 2026-01 main,main 10 --split equal":                                         "pool main is given twice",
		"bill 2026-01 main,smal 10 --split equal":                                         `no pool named "smal"`,
		"bill 2026-01 main=1,small 10 --split weights":                                    "pool small has no weight",
		"bill 2026-01 main=0,small=0 10 --split weights":                                  "0 for all of its pools",
		"bill 2026-01 main=1,small=2 10 --split equal":                                    "weights need the split weights",
		"bill 2026-01 main=1,small=2 10 --split amounts":                                  "come to 3.00, and the invoice to 10.00",
		"bill 2026-01 main=1,50,small=2 3.50 --split amounts":                             "with a decimal point",
		"bill 2026-01 main 10 --currency CHF":                                             "no exchange rate for CHF",
		"bill 2026-01 main 10 --currency $":                                               "three-letter code",
		"bill 2026-01 main 10 --rate 1.1":                                                 "name that currency",
		"bill 2026-01 main 10 --currency USD --rate 0":                                    "above 0",
		"bill 2026-01 main 10 --currency USD --rate 1,1":                                  `the rate: "1,1"`,
		"bill 2026-01 main 10 --currency USD --rate 0.00000000000000001":                  "comes to more than",
		"bill 2026-01 main 10 --gpu-hours many":                                           "the GPU-hours of pool main",
		"bill 2199-01 main 10 --id A":                                                     "has not begun",
		"bill withdraw 2026-01 --id A --reason r":                                         "no such invoice",
		"adjust withdraw 2026-01 --id A --reason r":                                       `no adjustment "A"`,
		"adjust 2026-01 0 --from-team search --to-platform --reason r":                    "above 0",
		"adjust 2026-01 1 --from-team search --to-platform --reason=":                     "give a reason",
		"adjust 2026-01 1 --from-team serch --to-platform --reason r":                     `from: 2026-01 has nothing for the team "serch"`,
		"adjust 2026-01 1 --from-cost-centre 4712 --to-platform --reason r":               "no charge for cost centre 4712",
		"adjust 2026-01 1 --from-team search --to-cost-centre 4711 --reason r":            "from and to team search",
		"adjust 2026-01 1 --from-team search --from-platform --to-team search --reason r": "or else the platform",
		"reopen 2026-01 --reason r":                                                       "2026-01 is open",
		"reopen 2026-01":                                                                  `"reason" not set`,
		"statement 2026-01 --revision 1":                                                  "has no revision 1",
	} {
		_, err := try(command)
		require.ErrorContains(t, err, cause, command)
	}
	out, err := try("audit")
	require.NoError(t, err)
	assert.Equal(t, "Nothing has been recorded.\n", out)
}
