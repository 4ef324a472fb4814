package cli

import (
	"cmp"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

func (g *globals) alertsCommand() *cobra.Command {
	cmd := &cobra.Command{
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
	cmd.AddCommand(g.alertsTestCommand())
	return cmd
}

func (g *globals) alertsTestCommand() *cobra.Command {
	return &cobra.Command{
		Use: "test", Short: "Have the running gputoll send a test alert to Slack, webhooks and Alertmanagers", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			test, err := answerOf[costapi.AlertTest](g, cmd, route{http.MethodPost, costapi.AlertTestRoute}, nil)
			if err != nil {
				return err
			}
			if len(test.Deliveries) == 0 {
				err = errors.New("the running gputoll has no receiver: set alerts.slack, alerts.webhooks or alerts.alertmanagers, and send it SIGHUP")
			} else if slices.ContainsFunc(test.Deliveries, func(d costapi.Delivery) bool { return d.Error != "" }) {
				err = errors.New("not every receiver accepted the test alert")
			}
			return errors.Join(show(g, cmd, test, writeDeliveries), err)
		},
	}
}

func writeDeliveries(out io.Writer, test *costapi.AlertTest) error {
	r := &report{out: out}
	for _, delivery := range test.Deliveries {
		r.line("%s: %s", delivery.Receiver, cmp.Or(delivery.Error, "accepted"))
	}
	return r.err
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
		if alert.Why != "" {
			r.line("  Why: %s", alert.Why)
		}
		r.line("  Runbook: %s", alert.Runbook)
	}
	return r.err
}
