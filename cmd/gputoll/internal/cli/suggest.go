package cli

import (
	"io"
	"strings"

	"github.com/shopspring/decimal"
	"github.com/spf13/cobra"

	"github.com/gputoll/gputoll/costsvc/api"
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
	}
	return r.err
}
