package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/litellm"
	"github.com/gputoll/gputoll/internal/model/gputime"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

func (g *globals) litellmCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "litellm", Short: "Give LiteLLM the prices that make its budgets work"}
	cmd.AddCommand(g.litellmPricesCommand())
	return cmd
}

// priceFlags are those of gputoll litellm prices.
type priceFlags struct {
	proxy, at                string
	check, apply, spreadIdle bool
}

func (g *globals) litellmPricesCommand() *cobra.Command {
	var f priceFlags
	cmd := &cobra.Command{
		Use: "prices", Short: "Print each model's prices for LiteLLM, check a proxy's, or write them", Args: cobra.NoArgs,
		Long: "Print each model's prices for LiteLLM, per token and in USD, from the pools in --config.\n" +
			"Measured prices and idle cost come from the running cost service.\n" +
			"With --proxy they are listed for the proxy's own deployments. Its key is read from the\nenvironment variable LITELLM_MASTER_KEY, else from litellm.key.",
		RunE: func(cmd *cobra.Command, _ []string) error { return g.runLiteLLMPrices(cmd, f) },
	}
	cmd.Flags().StringVar(&f.proxy, "proxy", "", "`URL` of a LiteLLM proxy whose deployments to price (default with --check and --apply: litellm.url)")
	cmd.Flags().BoolVar(&f.check, "check", false, "fail where the proxy's prices differ or a self-hosted model has no pool")
	cmd.Flags().BoolVar(&f.apply, "apply", false, "write the prices that differ to the models in the proxy's database")
	cmd.Flags().BoolVar(&f.spreadIdle, "spread-idle", false, "include the last week's idle cost in the prices (default: litellm.prices.spread_idle)")
	cmd.Flags().StringVar(&f.at, "at", "", "a `date` or RFC 3339 time (default: now)")
	cmd.MarkFlagsMutuallyExclusive("apply", "check")
	cmd.MarkFlagsMutuallyExclusive("apply", "at")
	return cmd
}

func (g *globals) runLiteLLMPrices(cmd *cobra.Command, f priceFlags) error {
	if g.configFile == "" {
		return errors.New("prices come from the pools of a configuration: name it with --config")
	}
	cfg, err := g.config()
	if err != nil {
		return err
	}
	if !cmd.Flags().Changed("spread-idle") {
		f.spreadIdle = cfg.LiteLLM.Prices.SpreadIdle
	}
	write, flag, failure := func(out io.Writer, list *litellm.PriceList) error { return list.WriteYAML(out) }, "", ""
	if f.check {
		write, flag, failure = writeDrifts, "--check", "the proxy's prices are not gputoll's: run this with --apply, or without --check for the lines to copy"
	} else if f.apply {
		write, flag, failure = writeOutcomes, "--apply", "some of the proxy's prices are still not gputoll's"
	}
	if flag != "" {
		if f.proxy = cmp.Or(f.proxy, cfg.LiteLLM.URL); f.proxy == "" {
			return fmt.Errorf("%s needs --proxy or litellm.url, the address of the LiteLLM proxy", flag)
		}
	}
	at := time.Now()
	if f.at != "" {
		var parsed pricing.Date
		if err := parsed.UnmarshalText([]byte(f.at)); err != nil {
			return fmt.Errorf("--at: %w", err)
		}
		at = parsed.In(cfg.Tariff.Zone.Location)
	}
	terms := litellm.Terms{Tariff: cfg.Tariff, Tolerance: cfg.LiteLLM.Prices.Tolerance}
	if f.spreadIdle {
		if terms.Idle, err = g.idleCost(cmd.Context()); err != nil {
			return fmt.Errorf("idle cost comes from the running cost service: %w", err)
		}
	}
	// Without the service, the pools that are not measured still get their prices.
	unmeasured := g.addFits(cmd.Context(), &terms, at)
	if unmeasured != nil {
		terms.Unmeasured = "measured, and the cost service could not be asked"
		unmeasured = fmt.Errorf("measured prices come from the running cost service: %w", unmeasured)
	}
	list, err := priceList(cmd.Context(), cfg, f, terms, at)
	if err != nil {
		return err
	}
	if err := show(g, cmd, list, write); err != nil {
		return err
	}
	if failure != "" && slices.ContainsFunc(list.Models, litellm.Model.NeedsAttention) {
		return errors.Join(unmeasured, errors.New(failure))
	}
	return unmeasured
}

func (g *globals) idleCost(ctx context.Context) ([]statement.Suggestion, error) {
	client, _, err := g.client()
	if err != nil {
		return nil, err
	}
	suggestions, err := client.Suggestions(ctx, litellm.IdleDays)
	if err != nil {
		return nil, err
	}
	return suggestions.Pools, nil
}

// addFits completes the file's tariff with what the service has learnt, if a pool is measured. The costs stay the file's.
func (g *globals) addFits(ctx context.Context, terms *litellm.Terms, at time.Time) error {
	if !slices.ContainsFunc(terms.Tariff.Pools, func(p *pricing.Pool) bool { return p.PeriodAt(at) != nil && p.PeriodAt(at).Measured != nil }) {
		return nil
	}
	client, _, err := g.client()
	if err != nil {
		return err
	}
	answer, err := client.Do(ctx, http.MethodGet, costapi.FitsRoute, url.Values{"at": {at.Format(time.RFC3339)}})
	if err != nil {
		return err
	}
	var learnt pricing.Tariff
	if err := json.Unmarshal(answer, &learnt); err != nil {
		return fmt.Errorf("%s does not answer like a cost service: %w", client.URL, err)
	}
	terms.Tariff = terms.Tariff.WithFits(func(pool *pricing.Pool) []*gputime.Fit { return cmp.Or(learnt.Pool(pool.Name), pool).Fits })
	for _, pool := range terms.Tariff.Pools {
		pool.Addresses = cmp.Or(learnt.Pool(pool.Name), pool).Addresses
	}
	return nil
}

func priceList(ctx context.Context, cfg *config.Config, f priceFlags, terms litellm.Terms, at time.Time) (*litellm.PriceList, error) {
	if f.proxy == "" {
		list, err := terms.PoolPrices(at)
		if err == nil && len(list.Models) == 0 {
			return nil, fmt.Errorf("no pool is in force on %s: add one, or choose another day with --at", list.At.Format(time.DateOnly))
		}
		return list, err
	}
	client, err := httpClient(ctx, f.proxy, cfg.TLS, nil)
	if err != nil {
		return nil, err
	}
	proxy := &litellm.Client{URL: f.proxy, Key: cmp.Or(os.Getenv("LITELLM_MASTER_KEY"), string(cfg.LiteLLM.Key)), HTTP: client}
	if f.apply {
		return proxy.Apply(ctx, terms)
	}
	deployments, err := proxy.Deployments(ctx)
	if err != nil {
		return nil, err
	}
	return terms.DeploymentPrices(deployments, at)
}
