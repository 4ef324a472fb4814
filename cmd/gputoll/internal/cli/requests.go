package cli

import (
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/spf13/cobra"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

func (g *globals) requestsCommand() *cobra.Command {
	requests := route{http.MethodGet, costapi.RequestsRoute}
	cmd := &cobra.Command{
		Use: "requests", Short: "List requests: those behind a statement line, the slowest, the dearest", Args: cobra.NoArgs,
		Example: "  gputoll requests --month 2026-10 --pool h100 --team team-search --model acme/chat-large\n" +
			"  gputoll requests --month 2026-10 --cause no_team\n  gputoll requests --month 2026-10 --pricing unpriced --format csv\n" +
			"  gputoll requests --from 2026-10-14 --to 2026-10-15 --sort -duration --min-tokens 8000",
		RunE: func(cmd *cobra.Command, _ []string) error {
			timings := slices.ContainsFunc([]string{"sort", "min-duration", "max-duration", "min-queue", "max-queue", "min-first-token", "max-first-token"}, cmd.Flags().Changed)
			return ask(g, cmd, requests, nil, func(out io.Writer, page *api.Requests) error { return writeRequests(out, page, timings) })
		},
	}
	requests.addFlags(cmd)
	return cmd
}

func writeRequests(out io.Writer, page *api.Requests, timings bool) error {
	t := table{textColumns: 6}
	header := []string{"ENDED", "TRACE ID", "STATUS", "TEAM", "MODEL", "POOL", "INPUT", "CACHED", "OUTPUT", "COST " + page.Currency}
	measured := slices.ContainsFunc(page.Requests, func(r api.Request) bool { return r.GPUSeconds != nil })
	if measured {
		header = append(header, "GPU SECONDS")
	}
	if timings {
		header = append(header, "DURATION", "QUEUE", "FIRST TOKEN")
	}
	t.add(header...)
	for _, r := range page.Requests {
		cost := string(r.Pricing)
		switch {
		case r.Cost != nil:
			cost = money(*r.Cost)
		case r.Cause != "":
			cost = r.Cause
		case r.InputTokens+r.OutputTokens == 0:
			cost = "unknown"
		}
		cells := []string{
			r.End.Format("2006-01-02 15:04:05"), r.TraceID, string(r.Status), r.Team, r.Model, r.Pool,
			count(r.InputTokens), count(r.CachedInputTokens), count(r.OutputTokens), cost,
		}
		if measured {
			cells = append(cells, gpuSeconds(r.GPUSeconds))
		}
		if timings {
			cells = append(cells, elapsed(&r.DurationSeconds), elapsed(r.QueueSeconds), elapsed(r.FirstTokenSeconds))
		}
		t.add(cells...)
	}
	if err := t.write(out); err != nil || page.Next == "" {
		return err
	}
	_, err := fmt.Fprintf(out, "\nThere are more: add --after=%s\n", page.Next)
	return err
}
