package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/shopspring/decimal"
	"github.com/spf13/cobra"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/model/gputime"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

func (g *globals) suggestCommand() *cobra.Command {
	var days int
	cmd := &cobra.Command{
		Use: "suggest", Short: "Propose the utilization and rates that would have recovered each pool's cost", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, _, err := g.client()
			if err != nil {
				return err
			}
			suggestions, err := client.Suggestions(cmd.Context(), days)
			if err != nil {
				return err
			}
			return show(g, cmd, suggestions, writeSuggestions)
		},
	}
	cmd.Flags().IntVar(&days, "days", 7, "how far to look back")
	return cmd
}

func writeSuggestions(out io.Writer, suggestions *api.Suggestions) error {
	r := &report{out: out}
	r.line("The last %d days, in %s. Put a new figure under the pool's changes, so that earlier days keep their rates.", suggestions.Days, suggestions.Currency)
	for _, pool := range suggestions.Pools {
		r.line("")
		r.line("%s: %s metered hours cost %s, and usage brought in %s.", pool.Pool, pool.MeteredHours, pool.Cost, pool.Charged)
		if pool.Rates[0].PerGPUHour != nil {
			suggestForMeasured(r, pool)
			continue
		}
		if pool.Rates[0].Real == nil {
			r.line("  There was no usage, so no rate would have recovered it.")
			continue
		}
		if pool.Utilization != nil && pool.Utilization.GreaterThan(decimal.NewFromInt(1)) {
			r.line("  It served %s of what its throughputs allow: measure them again.", percent(pool.Utilization))
		} else if pool.Utilization != nil {
			r.line("  Set utilization: %s (now %s)", pool.Utilization, pool.ConfiguredUtilization)
		}
		for _, rate := range pool.Rates {
			r.line("  %s: %s (now %s)", strings.TrimSpace("Per million uncached / cached / output "+strings.Join(rate.Models, ", ")),
				rateText(rate.Real, ""), rateText(&rate.Charged, ""))
		}
		if !slices.ContainsFunc(suggestions.IfMeasured, func(other costapi.PoolIfMeasured) bool { return other.Pool == pool.Pool }) {
			r.line("  There were too few requests to show what measuring would change.")
		}
	}
	for _, pool := range suggestions.IfMeasured {
		writeIfMeasured(r, pool)
	}
	return r.err
}

func suggestForMeasured(r *report, pool statement.Suggestion) {
	switch rate := pool.Rates[0]; {
	case rate.Method == string(gputime.Measuring):
		r.line("  It is still measuring.")
	case pool.Utilization == nil:
		r.line("  No utilization can be suggested: there was no usage, or the GPU time of some is not measured.")
	case pool.Utilization.GreaterThan(decimal.NewFromInt(1)):
		r.line("  Its requests took %s of its GPU-hours: check gpus and gpus_per_replica, and read gputoll rates --explain.", percent(pool.Utilization))
	default:
		r.line("  Set utilization: %s (now %s, which makes a GPU-hour %s)", pool.Utilization, pool.ConfiguredUtilization, hourly(*rate.PerGPUHour))
	}
}

func writeIfMeasured(r *report, pool costapi.PoolIfMeasured) {
	t := table{textColumns: 1}
	t.add("TEAM", "NOW", "SHARE", "MEASURED", "SHARE")
	for _, team := range pool.Teams {
		t.add(named(team.Team, team.TeamAlias, "(unattributed)"), money(team.Now.Amount), percent(team.Now.Share), money(team.Measured.Amount), percent(team.Measured.Share))
	}
	r.table(fmt.Sprintf("What measuring would change in %s (method: %s)", pool.Pool, strings.Join(pool.Methods, ", ")), t)
	if pool.LeftOut > 0 {
		r.line("%s requests are in neither amount, because their models had too few for a fit.", count(pool.LeftOut))
	}
	r.line("To switch, add {from: DATE, method: measured} to the pool's changes.")
}
