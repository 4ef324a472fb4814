package cli

import (
	"cmp"
	"io"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

func (g *globals) showbackCommand() *cobra.Command {
	showback := route{http.MethodGet, costapi.ShowbackRoute}
	cmd := &cobra.Command{
		Use: "showback MONTH", Short: "Share a month's total among end users or tags", Args: cobra.ExactArgs(1),
		Example: "  gputoll showback 2026-10\n  gputoll showback 2026-10 --group-by tag --tag-prefix customer: --format csv",
		RunE: func(cmd *cobra.Command, args []string) error {
			if _, err := statement.ParseMonth(args[0]); err != nil {
				return err
			}
			return ask(g, cmd, showback, nil, writeShowback)
		},
	}
	showback.addFlags(cmd)
	return cmd
}

func writeShowback(out io.Writer, s *api.Showback) error {
	r, group := &report{out: out}, strings.ReplaceAll(s.GroupBy, "_", " ")
	r.line("Showback %s, %s, in %s", s.Month, s.Status, s.Currency)
	var byTeam, byLabel []totalsRow
	for _, row := range s.Rows {
		byTeam = append(byTeam, totalsRow{[]string{cmp.Or(row.Label, "(none)"), named(row.Team, row.TeamAlias, "(platform)")}, row.Amounts()})
	}
	for _, row := range s.Labels {
		byLabel = append(byLabel, totalsRow{[]string{cmp.Or(row.Label, "(none)")}, row.Amounts()})
	}
	r.table("By "+group+" and team", totalsTable([]string{strings.ToUpper(group), "TEAM"}, byTeam))
	if len(byLabel) < len(byTeam) {
		r.table("By "+group, totalsTable([]string{strings.ToUpper(group)}, byLabel))
	}
	r.list("Notes", s.Notes)
	return r.err
}
