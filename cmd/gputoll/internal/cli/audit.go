package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/statement"
)

func (g *globals) auditCommand() *cobra.Command {
	return &cobra.Command{
		Use: "audit [MONTH]", Short: "List every close, reopening, invoice, withdrawal and adjustment", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			client, _, err := g.client()
			if err != nil {
				return err
			}
			audit, err := client.Audit(cmd.Context(), append(args, "")[0])
			if err != nil {
				return err
			}
			return show(g, cmd, audit, writeAudit)
		},
	}
}

func writeAudit(out io.Writer, audit *api.Audit) error {
	r := &report{out: out}
	if len(audit.Events) == 0 {
		r.line("Nothing has been recorded.")
	}
	for _, event := range audit.Events {
		// The mark comes first and is never absent, so that no name can pass for it.
		by := "(as stated) " + event.By
		if event.Verified {
			by = "(verified) " + event.By
		}
		r.line("%s  %s  %-10s  %s %s  by %s", event.At.Format(time.RFC3339), event.Month, event.Action, event.Currency, event.Amount, by)
		for _, detail := range eventDetails(&event) {
			r.line("    %s", detail)
		}
	}
	return r.err
}

func eventDetails(event *statement.Event) []string {
	details := described(event.Invoices, event.Currency)
	if a := event.Adjustment; a != nil {
		details = append(details, fmt.Sprintf("adjustment %s: %s %s from %s to %s", a.ID, event.Currency, a.Amount, a.From, a.To))
	}
	if event.Revision > 0 {
		details = append(details, fmt.Sprintf("revision %d, checksum %s", event.Revision, event.Checksum))
	}
	if event.Reason != "" {
		details = append(details, "reason: "+event.Reason)
	}
	return details
}

func showEvent(g *globals, cmd *cobra.Command, what string, event *statement.Event) error {
	return show(g, cmd, event, func(out io.Writer, event *statement.Event) error {
		r := &report{out: out}
		r.line("%s %s:", what, event.Month)
		for _, detail := range eventDetails(event) {
			r.line("- %s", detail)
		}
		r.line("%s", ifClosed)
		return r.err
	})
}
