package cli

import (
	"io"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gputoll/gputoll/costsvc/api"
)

func (g *globals) alertsCommand() *cobra.Command {
	return &cobra.Command{
		Use: "alerts", Short: "List the alerts that are firing or pending, and what to change", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, _, err := g.client()
			if err != nil {
				return err
			}
			alerts, err := client.Alerts(cmd.Context())
			if err != nil {
				return err
			}
			return show(g, cmd, alerts, writeAlerts)
		},
	}
}

func writeAlerts(out io.Writer, alerts *api.Alerts) error {
	r := &report{out: out}
	if len(alerts.Alerts) == 0 {
		r.line("No alert is firing or pending.")
	}
	for i, alert := range alerts.Alerts {
		if i > 0 {
			r.line("")
		}
		title := []string{string(alert.Name)}
		for _, label := range alert.Labels.List() {
			title = append(title, label.Name+"="+label.Value)
		}
		r.line("%s: %s, %s, since %s", strings.Join(title, " "), alert.State, alert.Severity, alert.Since.Local().Format(time.RFC3339))
		r.line("  %s", alert.Summary)
		if alert.Stale {
			r.line("  Its source does not answer, so this is the last that is known.")
		}
		r.line("  Fix: %s", alert.Fix)
		r.line("  Runbook: %s", alert.Runbook)
	}
	return r.err
}
