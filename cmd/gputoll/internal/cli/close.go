package cli

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os/user"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gputoll/gputoll/costsvc/api"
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
		Long: "Show a preview of a finished month and freeze it. Later changes become corrections, unless it is reopened.\nAt a terminal it asks first.",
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
				if !yes && isTerminal(cmd.InOrStdin()) && !confirm(cmd, fmt.Sprintf("Close %s?", month)) {
					return errors.New("the month stays open")
				}
			}
			if s.Status == statement.Open {
				if s, err = client.Close(cmd.Context(), month, by, force); err != nil {
					return err
				}
			}
			return show(g, cmd, s, func(out io.Writer, s *statement.Statement) error {
				_, err := fmt.Fprintf(out, "%s is closed at %s %s, by %s. Revision %d. Checksum: %s\n",
					s.Month, s.Currency, s.Total, printable(s.Closing.By), s.RevisionNumber(), s.Closing.Checksum)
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
	var unobserved []string
	for _, pool := range s.Pools {
		if pool.Invoice != nil && pool.UnmeteredHours.IsPositive() {
			unobserved = append(unobserved, fmt.Sprintf("Pool %s has %s hours that gputoll did not observe. Its invoice gives its cost, but usage may be missing.", pool.Name, pool.UnmeteredHours))
		}
	}
	r.list("Worth a look", unobserved)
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

func addReasonFlag(cmd *cobra.Command, reason *string) {
	cmd.Flags().StringVar(reason, "reason", "", "why, for the audit trail (required)")
	_ = cmd.MarkFlagRequired("reason") // fails only for a flag that does not exist
}

func (g *globals) reopenCommand() *cobra.Command {
	var by, reason string
	cmd := &cobra.Command{
		Use: "reopen MONTH", Short: "Reopen a closed month, and keep the revision that it had", Args: cobra.ExactArgs(1),
		Long: "Reopen a closed month. It then follows today's configuration, and closing it makes the next revision.\n" +
			"What later months have booked for it stays there, and is taken back in its own corrections.",
		Example: `  gputoll reopen 2026-10 --reason "search was in the wrong cost centre"`,
		RunE: func(cmd *cobra.Command, args []string) error {
			month, client, err := g.monthAndClient(args[0])
			if err != nil {
				return err
			}
			reopened, err := client.Reopen(cmd.Context(), month, by, reason)
			if err != nil {
				return err
			}
			return show(g, cmd, reopened, func(out io.Writer, r *api.Reopened) error {
				_, err := fmt.Fprintf(out, "%s is open again. Revision %d, of %s %s, is kept: gputoll statement %[1]s --revision %[2]d\n", r.Month, r.Revision, r.Currency, r.Amount)
				return err
			})
		},
	}
	addByFlag(cmd, &by)
	addReasonFlag(cmd, &reason)
	return cmd
}
