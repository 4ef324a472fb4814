package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"
	"github.com/spf13/cobra"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/pricing"
)

func (g *globals) ratesCommand() *cobra.Command {
	var at string
	var explain bool
	cmd := &cobra.Command{
		Use: "rates", Short: "Show each pool's price per million tokens", Args: cobra.NoArgs,
		Long: "Show each pool's price per million tokens. With --config and no --url they are\nworked out from the file, and nothing needs to be running. Only a measured pool's\nprices have to come from the running gputoll.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			rates, err := g.rates(cmd, at)
			if err != nil {
				return err
			}
			if explain {
				return show(g, cmd, rates, writeArithmetic)
			}
			return show(g, cmd, rates, writeRates)
		},
	}
	cmd.Flags().StringVar(&at, "at", "", "a `date` or RFC 3339 time (default: now)")
	cmd.Flags().BoolVar(&explain, "explain", false, "show the arithmetic")
	cmd.AddCommand(g.suggestCommand())
	return cmd
}

func (g *globals) rates(cmd *cobra.Command, at string) (*api.Rates, error) {
	client, cfg, err := g.client()
	if err != nil {
		return nil, err
	}
	if g.configFile == "" || g.url != "" {
		return client.Rates(cmd.Context(), at)
	}
	when := time.Now()
	if at != "" {
		var date pricing.Date
		if err := date.UnmarshalText([]byte(at)); err != nil {
			return nil, fmt.Errorf("--at: %w", err)
		}
		when = date.In(cfg.Tariff.Zone.Location)
	}
	fromFile := api.RatesAt(cfg.Tariff, when)
	if !slices.ContainsFunc(fromFile.Rates, isMeasured) {
		return fromFile, nil
	}
	running, err := client.Rates(cmd.Context(), at)
	if err == nil {
		return running, nil
	}
	cmd.PrintErrln("gputoll: warning: these rates are from the file alone. Only the running gputoll knows a measured pool's prices:", printable(err.Error()))
	for i, pool := range fromFile.Rates {
		if isMeasured(pool) { // the file cannot tell whether it is still measuring
			fromFile.Rates[i].Method, fromFile.Rates[i].Arithmetic = "unknown", cfg.Tariff.Pool(pool.Pool).Nearest(when).Explain()
		}
	}
	return fromFile, nil
}

func isMeasured(pool api.PoolRates) bool { return pool.PerGPUHour != nil }

// hourly has at least two decimals, and all that the price has.
func hourly(price decimal.Decimal) string {
	if price.Equal(price.Round(2)) {
		return price.StringFixed(2)
	}
	return price.String()
}

func writeRates(out io.Writer, rates *api.Rates) error {
	if len(rates.Rates) == 0 {
		_, err := fmt.Fprintln(out, "No pools are configured.")
		return err
	}
	fmt.Fprintf(out, "%s per million tokens\n", rates.Currency)
	t := table{textColumns: 2}
	header := []string{"POOL", "FROM", "GPUS", "PER GPU-HOUR", "INPUT", "CACHED INPUT", "OUTPUT"}
	measured := slices.ContainsFunc(rates.Rates, isMeasured)
	if measured {
		header = append(header, "METHOD", "CHARGED PER GPU-HOUR")
	}
	t.add(header...)
	for _, pool := range rates.Rates {
		from := pool.From.Format(time.DateOnly)
		if !pool.Active {
			from += " (not in force)"
		}
		cost := pool.CostPerGPUHour.StringFixed(max(2, -pool.CostPerGPUHour.Exponent()))
		cells := append([]string{pool.Pool, from, pool.GPUs.String(), cost}, rateCells(pool.PerMillion)...)
		if measured {
			cells = append(cells, pool.Method)
		}
		if isMeasured(pool) {
			cells = append(cells, hourly(*pool.PerGPUHour))
		}
		t.add(cells...)
		for _, own := range pool.Models {
			t.add(append([]string{"  " + strings.Join(own.Models, ", "), "", "", ""}, rateCells(own.PerMillion)...)...)
		}
	}
	if err := t.write(out); err != nil || !measured {
		return err
	}
	_, err := fmt.Fprintln(out, "\nA measured pool charges each request its GPU time. Its prices per million are recent averages.")
	return err
}

func rateCells(rates api.PerMillion) []string {
	if rates == (api.PerMillion{}) {
		return []string{"unknown", "unknown", "unknown"}
	}
	return []string{rates.Input, rates.CachedInput, *cmp.Or(rates.Output, new("unpriced"))}
}

func writeArithmetic(out io.Writer, rates *api.Rates) error {
	for _, pool := range rates.Rates {
		fmt.Fprintf(out, "%s, from %s, in %s:\n", printable(pool.Pool), pool.From.Format(time.DateOnly), rates.Currency)
		for _, step := range pool.Arithmetic {
			fmt.Fprintln(out, " ", printable(step))
		}
		fmt.Fprintln(out)
	}
	return writeRates(out, rates)
}
