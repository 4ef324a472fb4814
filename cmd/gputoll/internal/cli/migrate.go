package cli

import (
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"github.com/spf13/cobra"

	"github.com/gputoll/gputoll/costsvc/store"
)

func (g *globals) migrateCommand() *cobra.Command {
	return &cobra.Command{
		Use: "migrate", Short: "Copy the embedded store to ClickHouse and PostgreSQL, and verify the copy", Args: cobra.NoArgs,
		Long: "Copies data_dir/ledger.db to the servers under storage, which must be empty. It is safe to interrupt, and carries on where it stopped.\n" +
			"To keep the stop short, run it once while gputoll still runs on the embedded store, and again once that has stopped.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := g.config()
			if err != nil {
				return err
			}
			var reported time.Time
			moved, err := store.Move(cmd.Context(), cfg, store.MoveSettings{Progress: func(step store.Step) {
				if time.Since(reported) >= 2*time.Second {
					reported = time.Now()
					fmt.Fprintf(cmd.ErrOrStderr(), "%s: at %s\n", step.What, step.Through.In(cfg.Tariff.Zone.Location).Format("2006-01-02 15:04"))
				}
			}})
			switch {
			case errors.Is(err, store.ErrMovedBefore):
				_, err = fmt.Fprintf(cmd.ErrOrStderr(), "Nothing was copied: %v.\n", err)
				return err
			case err != nil && cmd.Context().Err() != nil:
				return errors.New("interrupted: run gputoll migrate again to carry on")
			case err != nil:
				return err
			}
			return show(g, cmd, moved, func(out io.Writer, m store.Moved) error {
				_, err := fmt.Fprintf(out, "Copied and verified %s requests, %s input and %s output tokens, and %s.\n"+
					"Start gputoll with this configuration. It no longer needs %s.\n",
					humanize.Comma(m.Requests), humanize.Comma(m.InputTokens), humanize.Comma(m.OutputTokens), english.Plural(m.ClosedMonths, "closed month", ""), cfg.LedgerFile())
				return err
			})
		},
	}
}
