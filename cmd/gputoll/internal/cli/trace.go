package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/shopspring/decimal"
	"github.com/spf13/cobra"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/match"
)

// fewCalls is the most that are shown one by one unasked.
const fewCalls = 5

func (g *globals) traceCommand() *cobra.Command {
	var all bool
	command := &cobra.Command{
		Use: "trace ID", Short: "Show a request or an agent's run, sampled or not", Args: cobra.ExactArgs(1),
		Long: "Show a request or an agent's run, sampled or not.\n\nID is a trace, LiteLLM trace, call or response id, or a session. A header line or a Langfuse link that holds one will do.",
		RunE: func(cmd *cobra.Command, args []string) error {
			client, _, err := g.client()
			if err != nil {
				return err
			}
			found, err := client.Find(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			var run *api.Run
			if n := len(found.Requests); args[0] != "" && (n == 0 || (n > fewCalls && (all || !g.json))) {
				if run, err = readRun(cmd.Context(), client, args[0], all); err != nil {
					return err
				}
				found.Currency, found.Requests = run.Currency, run.Requests
				slices.Reverse(found.Requests)
			}
			err = show(g, cmd, found, func(out io.Writer, found *api.Requests) error {
				if run == nil || run.Calls <= fewCalls {
					return writeTraces(out, found)
				}
				if err := writeRun(out, run, all); err != nil || !all {
					return err
				}
				return writeTraces(out, found)
			})
			if err != nil || len(found.Requests) > 0 {
				return err
			}
			return fmt.Errorf("no request has the id %q; a request shows up about 5 s after it ends", args[0])
		},
	}
	command.Flags().BoolVar(&all, "all", false, "show every call of a long run")
	return command
}

// readRun returns a run with the first page of its calls, or with all.
func readRun(ctx context.Context, client *api.Client, id string, all bool) (*api.Run, error) {
	query := url.Values{"id": {id}, "limit": {"1000"}}
	if all {
		query.Set("limit", "10000")
	}
	run, err := client.Run(ctx, query)
	for err == nil && all && run.Next != "" {
		before := run.Requests
		query.Set("after", run.Next)
		if run, err = client.Run(ctx, query); err == nil {
			run.Requests = append(before, run.Requests...)
		}
	}
	return run, err
}

const endLayout = "2006-01-02 15:04:05.000 Z07:00"

func writeRun(out io.Writer, run *api.Run, all bool) error {
	amount := func(value decimal.Decimal) string { return run.Currency + " " + value.Round(6).String() }
	total, sum := run.Total, amount(run.Total.Cost)
	if total.TotalCost != nil && !total.TotalCost.Equal(total.Cost) {
		sum = amount(*total.TotalCost) + ", with external providers"
	} else if total.ExternalCostUSD.IsPositive() {
		sum += fmt.Sprintf(", and USD %s at external providers", total.ExternalCostUSD)
	}
	if total.UnpricedTokens > 0 {
		sum += fmt.Sprintf("; %s tokens have no price", count(total.UnpricedTokens))
	}
	if total.MissingUsage > 0 {
		sum += fmt.Sprintf("; calls without token counts: %s", count(total.MissingUsage))
	}
	head := table{textColumns: 2}
	head.add("Total", sum)
	head.add("Calls", fmt.Sprintf("%s in %s, with a call running for %s", count(run.Calls), elapsed(&run.DurationSeconds), elapsed(&run.BusySeconds)))
	head.add("Began", run.Start.Format(endLayout))
	head.add("Ended", run.End.Format(endLayout))
	head.add("Tokens", fmt.Sprintf("%s in (%s cached), %s out", count(total.InputTokens), count(total.CachedInputTokens), count(total.OutputTokens)))
	if total.GPUSeconds != nil {
		head.add("GPU seconds", gpuSeconds(total.GPUSeconds))
	}
	if len(run.Waste) == 0 {
		head.add("Waste", "none")
	}
	head.add()
	waste, costliest := table{textColumns: 1}, table{textColumns: 3}
	if len(run.Waste) > 0 {
		waste.add("Waste", "Calls", "Time", "Cost", "Of unknown cost")
		for _, w := range run.Waste {
			waste.add(strings.ReplaceAll(w.Kind, "_", " "), count(w.Calls), elapsed(&w.Seconds), amount(w.Cost), count(w.UnknownCalls))
		}
		waste.add()
	}
	if len(run.Costliest) > 0 {
		costliest.add("Costliest calls", "Ended", "Model", "Time", "In", "Out", "Cost")
		for _, r := range run.Costliest {
			price := fmt.Sprint("USD ", r.GatewayCostUSD)
			if r.Cost != nil {
				price = amount(*r.Cost)
			}
			costliest.add(cmp.Or(r.CallID, r.ResponseID, r.TraceID), r.End.Format(time.TimeOnly), r.Model, elapsed(&r.DurationSeconds), count(r.InputTokens), count(r.OutputTokens), price)
		}
		costliest.add()
	}
	err := errors.Join(head.write(out), waste.write(out), costliest.write(out))
	if err == nil && !all {
		_, err = fmt.Fprintln(out, "Add --all to see every call.")
	}
	return err
}

func writeTraces(out io.Writer, found *api.Requests) error {
	t := table{textColumns: 2}
	for i, r := range found.Requests {
		if i > 0 {
			t.add()
		}
		line := func(name, value string) {
			if value != "" {
				t.add(name, value)
			}
		}
		line("Ended", r.End.Format(endLayout))
		line("Status", status(r))
		line("Team", named(r.Team, r.TeamAlias, "(unattributed)"))
		line("Key", cmp.Or(r.KeyAlias, r.Key))
		line("User", r.User)
		line("End user", r.EndUser)
		line("Session", r.Session)
		line("Tags", strings.Join(r.Tags, ", "))
		line("Model", named(r.Model, r.PublicModel, "unknown"))
		line("Engine", cmp.Or(r.Engine, "no engine span"))
		for _, name := range slices.Sorted(maps.Keys(r.Labels)) {
			line(sentenceCase(name), r.Labels[name])
		}
		line("Time", phases(r))
		line("Tokens", tokens(r))
		line("Flag", string(r.Flag))
		line("GPU seconds", gpuSeconds(r.GPUSeconds))
		line("Cost", cost(r, found.Currency))
		line("Trace id", r.TraceID)
		line("Response id", r.ResponseID)
		line("Call id", r.CallID)
		line("LiteLLM trace id", r.LiteLLMTraceID)
		link := r.LangfuseURL
		if r.LangfuseURLMissing != "" {
			link = "no link, because " + r.LangfuseURLMissing
		}
		if r.KeptFor != "" {
			line("Langfuse", link+" (kept for: "+r.KeptFor+")")
		} else if link != "" {
			line("Langfuse", "not in the sample, unless another call kept its trace: "+link)
		}
	}
	return t.write(out)
}

// sentenceCase turns cost_centre into Cost centre.
func sentenceCase(name string) string {
	first := min(1, len(name))
	return strings.ToUpper(name[:first]) + strings.ReplaceAll(name[first:], "_", " ")
}

func status(r api.Request) string {
	switch {
	case r.Retried:
		return "ok, after a failed attempt: " + r.ErrorType
	case r.Status == match.StatusFailed && r.ErrorType != "":
		return "failed: " + r.ErrorType
	case r.Status == match.StatusCacheHit:
		return "ok, from the gateway's cache"
	}
	return string(r.Status)
}

func phases(r api.Request) string {
	var failed string
	if r.Retried {
		failed = "failed attempts " + elapsed(r.FailedAttemptsSeconds) + ", "
	}
	return fmt.Sprintf("%s: %squeue %s, prefill %s, decode %s, gateway %s; first token %s", elapsed(&r.DurationSeconds), failed, elapsed(r.QueueSeconds),
		elapsed(r.PrefillSeconds), elapsed(r.DecodeSeconds), elapsed(r.GatewaySeconds), elapsed(cmp.Or(r.CallerFirstTokenSeconds, r.FirstTokenSeconds)))
}

func elapsed(seconds *float64) string {
	if seconds == nil {
		return "unknown"
	}
	d := time.Duration(*seconds * float64(time.Second))
	if d < 10*time.Millisecond {
		return d.Round(10 * time.Microsecond).String()
	}
	return d.Round(time.Millisecond).String()
}

func tokens(r api.Request) string {
	switch r.Usage {
	case match.UsageMissing:
		return "not reported"
	case match.UsageNone:
		return "none"
	}
	return fmt.Sprintf("%s in (%s cached), %s out, counted by the %s", count(r.InputTokens), count(r.CachedInputTokens), count(r.OutputTokens), r.Usage)
}

func cost(r api.Request, currency string) string {
	switch {
	case r.Cost != nil && r.Pool != "":
		return fmt.Sprintf("%s %s on pool %s", currency, r.Cost, r.Pool)
	case r.Cost != nil:
		return currency + " " + r.Cost.String()
	case r.Pricing == pricing.External:
		return fmt.Sprintf("USD %s at an external provider, as LiteLLM priced it", r.GatewayCostUSD)
	case r.Cause != "":
		return "unpriced for now: pool " + r.Pool + " is " + r.Cause
	case r.Usage == match.UsageMissing:
		return "unknown"
	case r.Pool != "":
		return "unpriced: pool " + r.Pool + " has no output rate"
	}
	return "unpriced: no pool matches its engine or model at that time"
}
