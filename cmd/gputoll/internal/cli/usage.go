package cli

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"github.com/shopspring/decimal"
	"github.com/spf13/cobra"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/internal/model/gputime"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

func (g *globals) usageCommand() *cobra.Command {
	usage := route{http.MethodGet, costapi.UsageRoute}
	cmd := &cobra.Command{
		Use: "usage", Short: "Show requests, tokens and cost", Args: cobra.NoArgs,
		Example: "  gputoll usage --from 2026-10-01 --to 2026-11-01 --group-by team,model\n" +
			"  gputoll usage --month 2026-10 --team team-search --group-by end_user --format csv\n" +
			"  gputoll usage --from 2026-10-01 --group-by replica --percentiles",
		RunE: func(cmd *cobra.Command, _ []string) error { return ask(g, cmd, usage, nil, writeUsage) },
	}
	usage.addFlags(cmd)
	return cmd
}

func writeUsage(out io.Writer, usage *api.Usage) error {
	if len(usage.Rows) == 0 {
		_, err := fmt.Fprintln(out, "No requests in this time.")
		return err
	}
	t := table{textColumns: len(usage.GroupBy)}
	var header []string
	for _, group := range usage.GroupBy {
		header = append(header, strings.ToUpper(string(group)))
	}
	headings := []string{"REQUESTS", "FAILED", "INPUT", "CACHED", "OUTPUT", "UNPRICED", "COST " + usage.Currency}
	measured := slices.ContainsFunc(usage.Rows, func(row api.UsageRow) bool { return row.GPUSeconds != nil })
	charged := slices.ContainsFunc(usage.Rows, func(row api.UsageRow) bool {
		return row.Cause == costapi.NoExchangeRate || (row.ExternalCost != nil && !row.ExternalCost.IsZero())
	})
	if charged {
		headings = append(headings, "PROVIDERS", "TOTAL")
	}
	if measured {
		headings = append(headings, "GPU SECONDS")
	}
	if usage.Rows[0].Percentiles != nil {
		headings = append(headings, "DURATION P50/P95/P99", "QUEUE P50/P95/P99", "FIRST TOKEN P50/P95/P99")
	}
	t.add(append(header, headings...)...)
	total := api.UsageRow{ExternalCost: new(decimal.Zero)}
	for _, row := range usage.Rows {
		var labels []string
		for _, group := range usage.GroupBy {
			labels = append(labels, label(&row, group))
		}
		t.add(append(labels, figures(row, measured, charged)...)...)
		addUsage(&total, row)
	}
	// A request with several tags stands in several rows.
	byTag := slices.Contains(usage.GroupBy, ledger.GroupTag)
	if !byTag {
		t.add(slices.Concat([]string{"Total"}, make([]string, len(header)-1), figures(total, measured, charged))...)
	}
	if err := t.write(out); err != nil || byTag {
		return err
	}
	if slices.ContainsFunc(usage.Rows, func(row api.UsageRow) bool { return row.Cause == string(gputime.Measuring) }) {
		fmt.Fprintln(out, "\nA pool is still measuring. Its usage is priced once it has served about 250 requests.")
	}
	if total.MissingUsage > 0 && measured {
		fmt.Fprintf(out, "\n%s calls reported no usage, so their cost is unknown unless their pool charges by time or by request.\n", count(total.MissingUsage))
	} else if total.MissingUsage > 0 {
		fmt.Fprintf(out, "\n%s calls reported no usage, so their cost is unknown.\n", count(total.MissingUsage))
	}
	if charged && total.ExternalCost == nil {
		fmt.Fprintf(out, "\nProviders cost USD %s, and no exchange rate holds for some of it: set usd_rate.\n", money(total.ExternalCostUSD))
	} else if !charged && !total.ExternalCostUSD.IsZero() {
		fmt.Fprintf(out, "\nExternal providers cost a further USD %s, as LiteLLM priced them.\n", money(total.ExternalCostUSD))
	}
	return nil
}

func label(row *api.UsageRow, group ledger.Group) string {
	value := **row.Label(group)
	switch group {
	case ledger.GroupTeam:
		return named(value, row.TeamAlias, "(unattributed)")
	case ledger.GroupKey:
		return named(value[:min(len(value), costapi.ShortKey)], row.KeyAlias, "(none)")
	default:
		return cmp.Or(value, "(none)")
	}
}

// gpuSeconds is empty outside measured pools.
func gpuSeconds(seconds *decimal.Decimal) string {
	if seconds == nil {
		return ""
	}
	return seconds.StringFixed(6)
}

func figures(row api.UsageRow, measured, charged bool) []string {
	cost := money(row.Cost)
	switch {
	case !row.Cost.IsZero():
	case row.Cause == string(gputime.Measuring):
		cost = row.Cause
	case row.UnpricedTokens > 0:
		cost = "unpriced"
	case !row.ExternalCostUSD.IsZero():
		cost = "external"
	case row.MissingUsage > 0:
		cost = "unknown"
	}
	cells := []string{
		count(row.Requests), count(row.FailedAttempts), count(row.InputTokens), count(row.CachedInputTokens),
		count(row.OutputTokens), count(row.UnpricedTokens), cost,
	}
	if charged && row.ExternalCost == nil {
		cells = append(cells, "unknown", "unknown")
	} else if charged {
		cells = append(cells, money(*row.ExternalCost), money(row.Cost.Add(*row.ExternalCost)))
	}
	if measured {
		cells = append(cells, gpuSeconds(row.GPUSeconds))
	}
	if p := row.Percentiles; p != nil {
		cells = append(cells, ranks(p.DurationP50, p.DurationP95, p.DurationP99), ranks(p.QueueP50, p.QueueP95, p.QueueP99),
			ranks(p.FirstTokenP50, p.FirstTokenP95, p.FirstTokenP99))
	}
	return cells
}

func ranks(p50, p95, p99 *float64) string {
	if p50 == nil {
		return elapsed(nil)
	}
	return elapsed(p50) + " / " + elapsed(p95) + " / " + elapsed(p99)
}

func addUsage(total *api.UsageRow, row api.UsageRow) {
	total.Requests += row.Requests
	total.FailedAttempts += row.FailedAttempts
	total.MissingUsage += row.MissingUsage
	total.InputTokens += row.InputTokens
	total.CachedInputTokens += row.CachedInputTokens
	total.OutputTokens += row.OutputTokens
	total.UnpricedTokens += row.UnpricedTokens
	total.GPUSeconds, total.Cause = gputime.AddSeconds(total.GPUSeconds, row.GPUSeconds), cmp.Or(total.Cause, row.Cause)
	total.ExternalCost = knownSum(total.ExternalCost, row.ExternalCost)
	total.Cost, total.ExternalCostUSD = total.Cost.Add(row.Cost), total.ExternalCostUSD.Add(row.ExternalCostUSD)
}

// knownSum is nil where either part is unknown.
func knownSum(a, b *decimal.Decimal) *decimal.Decimal {
	if a == nil || b == nil {
		return nil
	}
	return new(a.Add(*b))
}
