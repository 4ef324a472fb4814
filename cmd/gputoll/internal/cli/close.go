package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os/user"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gputoll/gputoll/costsvc/statement"
)

func addByFlag(cmd *cobra.Command, by *string) {
	var login string
	if current, err := user.Current(); err == nil {
		login = current.Username
	}
	cmd.Flags().StringVar(by, "by", login, "the `name` to record")
}

func (g *globals) closeCommand() *cobra.Command {
	var by, force string
	var yes, dryRun bool
	cmd := &cobra.Command{
		Use: "close MONTH", Short: "Freeze a finished month", Args: cobra.ExactArgs(1),
		Long: "Show a preview of a finished month and freeze it. This cannot be undone: later changes become corrections.\nAt a terminal it asks first.",
		RunE: func(cmd *cobra.Command, args []string) error {
			month, client, err := g.monthAndClient(args[0])
			if err != nil {
				return err
			}
			s, err := client.Statement(cmd.Context(), month, "")
			if err != nil {
				return err
			}
			if s.Status == statement.Open && (!g.json || dryRun) {
				if err := show(g, cmd, s, writePreview); err != nil {
					return err
				}
				if err := mayClose(s, force); err != nil || dryRun {
					return err
				}
				if !yes && isTerminal(cmd.InOrStdin()) && !confirm(cmd, fmt.Sprintf("Close %s for good?", month)) {
					return errors.New("the month stays open")
				}
			}
			if s.Status == statement.Open {
				if s, err = client.Close(cmd.Context(), month, by, force); err != nil {
					return err
				}
			}
			return show(g, cmd, s, func(out io.Writer, s *statement.Statement) error {
				_, err := fmt.Fprintf(out, "%s is closed at %s %s, by %s. Checksum: %s\n", s.Month, s.Currency, s.Total, printable(s.Closing.By), s.Closing.Checksum)
				return err
			})
		},
	}
	addByFlag(cmd, &by)
	cmd.Flags().StringVar(&force, "force", "", "close despite what is listed, and record this `reason`")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "do not ask")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "show the preview only")
	return cmd
}

func writePreview(out io.Writer, s *statement.Statement) error {
	r := &report{out: out}
	writeSummary(r, s)
	r.table("Pools", poolsTable(s))
	writeBlockers(r, "Not ready to close", s.Blockers)
	r.line("")
	return r.err
}

// mayClose spares a person the question when the service would refuse anyway.
func mayClose(s *statement.Statement, force string) error {
	switch {
	case len(s.Blockers) == 0:
		return nil
	case s.Blockers[0].Reason == statement.ReasonUnfinished:
		return fmt.Errorf("%s has not ended", s.Month)
	case strings.TrimSpace(force) == "":
		return fmt.Errorf(`%s is not ready: put right what is listed, or close it with --force "REASON"`, s.Month)
	}
	return nil
}

func confirm(cmd *cobra.Command, question string) bool {
	cmd.PrintErr(question, " [y/N] ")
	answer, _ := bufio.NewReader(cmd.InOrStdin()).ReadString('\n')
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes"
}

func (g *globals) billCommand() *cobra.Command {
	var by string
	cmd := &cobra.Command{
		Use: "bill MONTH POOL AMOUNT", Short: "Record a pool's real invoice, which replaces its computed cost", Args: cobra.ExactArgs(3),
		Example: "  gputoll bill 2026-10 h100 7312.40",
		RunE: func(cmd *cobra.Command, args []string) error {
			month, client, err := g.monthAndClient(args[0])
			if err != nil {
				return err
			}
			invoice, err := client.Bill(cmd.Context(), month, args[1], args[2], by)
			if err != nil {
				return err
			}
			return show(g, cmd, invoice, func(out io.Writer, invoice *statement.Invoice) error {
				_, err := fmt.Fprintf(out, "Recorded %s for pool %s in %s. If that month is closed, the difference stands as a correction in the next open one.\n",
					invoice.Amount, invoice.Pool, invoice.Month)
				return err
			})
		},
	}
	addByFlag(cmd, &by)
	return cmd
}
