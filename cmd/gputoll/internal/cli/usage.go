package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/ledger"
)

func (g *globals) usageCommand() *cobra.Command {
	var from, to, groupBy string
	cmd := &cobra.Command{
		Use: "usage", Short: "Show requests, tokens and cost", Args: cobra.NoArgs,
		Example: "  gputoll usage --from 2026-10-01 --to 2026-11-01 --group-by team,model",
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, _, err := g.client()
			if err != nil {
				return err
			}
			usage, err := client.Usage(cmd.Context(), from, to, groupBy)
			if err != nil {
				return err
			}
			return show(g, cmd, usage, writeUsage)
		},
	}
	cmd.Flags().StringVar(&from, "from", "", "first `date` or RFC 3339 time (default: the beginning)")
	cmd.Flags().StringVar(&to, "to", "", "the `date` or time at which to stop, not included")
	cmd.Flags().StringVar(&groupBy, "group-by", "team", "any of team, key, user, model, pool, session, tag and day, with commas")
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
	t.add(append(header, "REQUESTS", "FAILED", "INPUT", "CACHED", "OUTPUT", "UNPRICED", "COST "+usage.Currency)...)
	var total api.UsageRow
	for _, row := range usage.Rows {
		var labels []string
		for _, group := range usage.GroupBy {
			labels = append(labels, label(&row, group))
		}
		t.add(append(labels, figures(row)...)...)
		addUsage(&total, row)
	}
	// A request with several tags stands in several rows.
	byTag := slices.Contains(usage.GroupBy, ledger.GroupTag)
	if !byTag {
		t.add(slices.Concat([]string{"Total"}, make([]string, len(header)-1), figures(total))...)
	}
	if err := t.write(out); err != nil || byTag {
		return err
	}
	if total.MissingUsage > 0 {
		fmt.Fprintf(out, "\n%s calls reported no usage, so their cost is unknown.\n", count(total.MissingUsage))
	}
	if !total.ExternalCostUSD.IsZero() {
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
		const shortHash = 12
		return named(value[:min(len(value), shortHash)], row.KeyAlias, "(none)")
	default:
		return cmp.Or(value, "(none)")
	}
}

func figures(row api.UsageRow) []string {
	cost := money(row.Cost)
	switch {
	case !row.Cost.IsZero():
	case row.UnpricedTokens > 0:
		cost = "unpriced"
	case !row.ExternalCostUSD.IsZero():
		cost = "external"
	case row.MissingUsage > 0:
		cost = "unknown"
	}
	return []string{
		count(row.Requests), count(row.FailedAttempts), count(row.InputTokens), count(row.CachedInputTokens),
		count(row.OutputTokens), count(row.UnpricedTokens), cost,
	}
}

func addUsage(total *api.UsageRow, row api.UsageRow) {
	total.Requests += row.Requests
	total.FailedAttempts += row.FailedAttempts
	total.MissingUsage += row.MissingUsage
	total.InputTokens += row.InputTokens
	total.CachedInputTokens += row.CachedInputTokens
	total.OutputTokens += row.OutputTokens
	total.UnpricedTokens += row.UnpricedTokens
	total.Cost, total.ExternalCostUSD = total.Cost.Add(row.Cost), total.ExternalCostUSD.Add(row.ExternalCostUSD)
}
