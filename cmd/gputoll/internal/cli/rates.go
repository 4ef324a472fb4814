package cli

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/pricing"
)

func (g *globals) ratesCommand() *cobra.Command {
	var at string
	var explain bool
	cmd := &cobra.Command{
		Use: "rates", Short: "Show each pool's price per million tokens", Args: cobra.NoArgs,
		Long: "Show each pool's price per million tokens. With --config and no --url they are\nworked out from the file, and nothing needs to be running.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			rates, err := g.rates(cmd.Context(), at)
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

func (g *globals) rates(ctx context.Context, at string) (*api.Rates, error) {
	client, cfg, err := g.client()
	if err != nil {
		return nil, err
	}
	if g.configFile == "" || g.url != "" {
		return client.Rates(ctx, at)
	}
	if at == "" {
		return api.RatesAt(cfg.Tariff, time.Now()), nil
	}
	var date pricing.Date
	if err := date.UnmarshalText([]byte(at)); err != nil {
		return nil, fmt.Errorf("--at: %w", err)
	}
	return api.RatesAt(cfg.Tariff, date.In(cfg.Tariff.Zone.Location)), nil
}

func writeRates(out io.Writer, rates *api.Rates) error {
	if len(rates.Rates) == 0 {
		_, err := fmt.Fprintln(out, "No pools are configured.")
		return err
	}
	fmt.Fprintf(out, "%s per million tokens\n", rates.Currency)
	t := table{textColumns: 2}
	t.add("POOL", "FROM", "GPUS", "PER GPU-HOUR", "INPUT", "CACHED INPUT", "OUTPUT")
	for _, pool := range rates.Rates {
		from := pool.From.Format(time.DateOnly)
		if !pool.Active {
			from += " (not in force)"
		}
		hourly := pool.CostPerGPUHour.StringFixed(max(2, -pool.CostPerGPUHour.Exponent()))
		t.add(append([]string{pool.Pool, from, pool.GPUs.String(), hourly}, rateCells(pool.PerMillion)...)...)
		for _, own := range pool.Models {
			t.add(append([]string{"  " + strings.Join(own.Models, ", "), "", "", ""}, rateCells(own.PerMillion)...)...)
		}
	}
	return t.write(out)
}

func rateCells(rates api.PerMillion) []string {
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
