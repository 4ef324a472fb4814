package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/litellm"
)

func (g *globals) litellmCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "litellm", Short: "Give LiteLLM the prices that make its budgets work"}
	cmd.AddCommand(g.litellmPricesCommand())
	return cmd
}

func (g *globals) litellmPricesCommand() *cobra.Command {
	var proxy, at string
	var check bool
	cmd := &cobra.Command{
		Use: "prices", Short: "Print each model's prices for LiteLLM, or check a proxy's", Args: cobra.NoArgs,
		Long: "Print each model's prices for LiteLLM, per token and in USD, from the pools in --config.\n" +
			"With --proxy they are listed for the proxy's own deployments. Its key is read from the\nenvironment variable LITELLM_MASTER_KEY.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			if check && proxy == "" {
				return errors.New("--check needs --proxy, the address of the LiteLLM proxy")
			}
			list, err := g.litellmPrices(cmd.Context(), proxy, at)
			if err != nil {
				return err
			}
			if !check {
				return show(g, cmd, list, func(out io.Writer, list *litellm.PriceList) error { return list.WriteYAML(out) })
			}
			if err := show(g, cmd, list, writeDrifts); err != nil {
				return err
			}
			if slices.ContainsFunc(list.Models, litellm.Model.NeedsAttention) {
				return errors.New("the proxy's prices are not gputoll's: run this without --check for the lines to copy")
			}
			return nil
		},
	}
	cmd.Flags().StringVar(&proxy, "proxy", "", "`URL` of a LiteLLM proxy whose deployments to price")
	cmd.Flags().BoolVar(&check, "check", false, "fail where the proxy's prices differ or a self-hosted model has no pool")
	cmd.Flags().StringVar(&at, "at", "", "a `date` or RFC 3339 time (default: now)")
	return cmd
}

func (g *globals) litellmPrices(ctx context.Context, proxy, date string) (*litellm.PriceList, error) {
	if g.configFile == "" {
		return nil, errors.New("prices come from the pools of a configuration: name it with --config")
	}
	cfg, err := g.config()
	if err != nil {
		return nil, err
	}
	at := time.Now()
	if date != "" {
		var parsed pricing.Date
		if err := parsed.UnmarshalText([]byte(date)); err != nil {
			return nil, fmt.Errorf("--at: %w", err)
		}
		at = parsed.In(cfg.Tariff.Zone.Location)
	}
	if proxy == "" {
		list, err := litellm.PoolPrices(cfg.Tariff, at)
		if err == nil && len(list.Models) == 0 {
			return nil, fmt.Errorf("no pool is in force on %s: add one, or choose another day with --at", list.At.Format(time.DateOnly))
		}
		return list, err
	}
	client, err := httpClient(ctx, proxy, cfg.TLS, nil)
	if err != nil {
		return nil, err
	}
	deployments, err := (&litellm.Client{URL: proxy, Key: os.Getenv("LITELLM_MASTER_KEY"), HTTP: client}).Deployments(ctx)
	if err != nil {
		return nil, err
	}
	return litellm.DeploymentPrices(cfg.Tariff, deployments, at)
}

func writeDrifts(out io.Writer, list *litellm.PriceList) error {
	t := table{textColumns: 6}
	t.add("MODEL NAME", "MODEL", "POOL", "PRICE", "LITELLM", "GPUTOLL")
	states := make(map[pricing.State]int)
	for _, m := range list.Models {
		if states[m.State]++; m.State == pricing.Unpriced {
			t.add(m.Name, m.Model, "no pool")
		}
		for _, price := range m.Prices {
			if !price.Drifted {
				continue
			}
			has := "not set"
			if price.Proxy != nil {
				has = price.Proxy.String()
			}
			t.add(m.Name, m.Model, m.Pool, price.Key, has, price.USD.String())
		}
	}
	if len(t.rows) > 1 {
		return t.write(out)
	}
	_, err := fmt.Fprintf(out, "No price has drifted. Deployments checked: %d; external, left alone: %d.\n", states[pricing.Priced], states[pricing.External])
	return err
}
