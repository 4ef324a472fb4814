package cli

import (
	"io"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gputoll/gputoll/internal/transport/costapi"
)

func (g *globals) whyCommand() *cobra.Command {
	why := route{http.MethodGet, costapi.WhyRoute}
	cmd := &cobra.Command{
		Use: "why", Short: "Say what made requests slower, fail more or cost more than in the period before", Args: cobra.NoArgs,
		Example: "  gputoll why --since 14:00\n  gputoll why --since 2h --team team-chat\n  gputoll why --since 2026-10-14 --until 2026-10-15 --model acme/chat-large",
		RunE:    func(cmd *cobra.Command, _ []string) error { return ask(g, cmd, why, nil, writeWhy) },
	}
	why.addFlags(cmd)
	return cmd
}

func writeWhy(out io.Writer, why *costapi.Why) error {
	const layout = "2006-01-02 15:04"
	r := &report{out: out}
	r.line("%s to %s, against the period from %s", why.Since.Format(layout), why.Until.Format(layout+" -07:00"), why.Before.Format(layout))
	r.line("")
	if len(why.Findings) == 0 {
		r.line("%s", why.Summary)
		r.line("")
	}
	for i, finding := range why.Findings {
		r.line("%d. %s", i+1, finding.Sentence)
		r.line("   gputoll requests %s", asFlags(finding.Filters))
		r.line("")
	}
	for _, measure := range why.Measures {
		r.line("%s", measure.Summary)
	}
	r.list("Notes", why.Notes)
	return r.err
}

func asFlags(query url.Values) string {
	var flags []string
	for _, name := range slices.Sorted(maps.Keys(query)) {
		for _, value := range query[name] {
			flags = append(flags, "--"+flagName(costapi.Parameter{Name: name})+"="+costapi.ShellWord(value))
		}
	}
	return strings.Join(flags, " ")
}
