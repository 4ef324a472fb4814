package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/match"
)

func (g *globals) traceCommand() *cobra.Command {
	return &cobra.Command{
		Use: "trace ID", Short: "Show a request by its trace, LiteLLM trace, call or response id, sampled or not", Args: cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, _, err := g.client()
			if err != nil {
				return err
			}
			found, err := client.Find(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			if err := show(g, cmd, found, writeTraces); err != nil || len(found.Requests) > 0 {
				return err
			}
			return fmt.Errorf("no request has the id %q; a request shows up about 5 s after it ends", args[0])
		},
	}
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
		line("Ended", r.End.Format("2006-01-02 15:04:05.000 Z07:00"))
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
		line("Time", fmt.Sprintf("%s: queue %s, prefill %s, decode %s; first token %s", elapsed(&r.DurationSeconds),
			elapsed(r.QueueSeconds), elapsed(r.PrefillSeconds), elapsed(r.DecodeSeconds), elapsed(r.FirstTokenSeconds)))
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
