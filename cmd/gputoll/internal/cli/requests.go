package cli

import (
	"fmt"
	"io"
	"net/url"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gputoll/gputoll/costsvc/api"
)

func (g *globals) requestsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "requests", Short: "List the requests behind a statement line", Args: cobra.NoArgs,
		Example: "  gputoll requests --month 2026-10 --pool h100 --team team-search --model acme/chat-large\n" +
			"  gputoll requests --month 2026-10 --cause no_team\n  gputoll requests --month 2026-10 --pricing unpriced",
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, _, err := g.client()
			if err != nil {
				return err
			}
			filter := url.Values{}
			cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) {
				if flag.Changed {
					filter.Set(strings.ReplaceAll(flag.Name, "-", "_"), flag.Value.String())
				}
			})
			page, err := client.Requests(cmd.Context(), filter)
			if err != nil {
				return err
			}
			return show(g, cmd, page, writeRequests)
		},
	}
	flags := cmd.Flags()
	flags.String("month", "", "a month, priced as its statement is")
	flags.String("from", "", "first `date` or RFC 3339 time")
	flags.String("to", "", "the `date` or time at which to stop, not included")
	flags.Int("limit", 100, "requests on a page")
	flags.String("after", "", "the `token` that the page before printed")
	for _, name := range api.FilterNames() {
		flags.String(strings.ReplaceAll(name, "_", "-"), "", "only requests with this "+strings.ReplaceAll(name, "_", " "))
	}
	return cmd
}

func writeRequests(out io.Writer, page *api.Requests) error {
	t := table{textColumns: 6}
	t.add("ENDED", "TRACE ID", "STATUS", "TEAM", "MODEL", "POOL", "INPUT", "CACHED", "OUTPUT", "COST "+page.Currency)
	for _, r := range page.Requests {
		cost := string(r.Pricing)
		if r.Cost != nil {
			cost = money(*r.Cost)
		} else if r.InputTokens+r.OutputTokens == 0 {
			cost = "unknown"
		}
		t.add(r.End.Format("2006-01-02 15:04:05"), r.TraceID, string(r.Status), r.Team, r.Model, r.Pool,
			count(r.InputTokens), count(r.CachedInputTokens), count(r.OutputTokens), cost)
	}
	if err := t.write(out); err != nil || page.Next == "" {
		return err
	}
	_, err := fmt.Fprintf(out, "\nThere are more: add --after=%s\n", page.Next)
	return err
}
