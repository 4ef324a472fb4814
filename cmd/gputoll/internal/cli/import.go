package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/costsvc/spendlog"
	"github.com/gputoll/gputoll/internal/config"
)

const databaseVariable = "GPUTOLL_LITELLM_DATABASE"

func (g *globals) importCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "import", Short: "Load past usage into the ledger"}
	cmd.AddCommand(g.importLiteLLMCommand())
	return cmd
}

func (g *globals) importLiteLLMCommand() *cobra.Command {
	var since, until, dsn string
	cmd := &cobra.Command{
		Use: "litellm --since DATE", Short: "Load past calls from LiteLLM's spend logs", Args: cobra.NoArgs,
		Long: "Read LiteLLM's spend logs and send them to the running gputoll, with a token from auth.ingest.\n" +
			"It is safe to interrupt and to repeat: no call counts twice. Prompts are never read.",
		Example: "  gputoll import litellm --since 2026-09-01 --config gputoll.yaml",
		RunE: func(cmd *cobra.Command, _ []string) error {
			client, cfg, err := g.client()
			if err != nil {
				return err
			}
			client.Token = token(cfg.Auth.Ingest)
			within, err := importRange(cfg, since, until, time.Now())
			if err != nil {
				return err
			}
			if dsn = cmp.Or(dsn, os.Getenv(databaseVariable), string(cfg.LiteLLM.Database)); dsn == "" {
				return errors.New("say where LiteLLM's database is: set litellm.database or " + databaseVariable)
			}
			database, err := spendlog.NewDatabase(dsn)
			if err != nil {
				return err
			}
			secure, err := cfg.TLS.ClientConfig(cmd.Context())
			if err != nil {
				return err
			}
			database.UseTLS(secure)
			table, err := database.Open(cmd.Context())
			if err != nil {
				return err
			}
			defer table.Close(cmd.Context())

			bar := io.Discard
			if isTerminal(cmd.ErrOrStderr()) {
				bar = cmd.ErrOrStderr()
			}
			done, err := spendlog.Import(cmd.Context(), table, client, within, func(p spendlog.Progress) { _, _ = io.WriteString(bar, clearLine+progressBar(p)) })
			_, _ = io.WriteString(bar, clearLine)
			if err != nil {
				return importStopped(cmd, done, err)
			}
			return show(g, cmd, done, func(out io.Writer, done spendlog.Progress) error {
				return writeImported(out, done, cfg.Tariff.Zone.Location)
			})
		},
	}
	cmd.Flags().StringVar(&since, "since", "", "the first `date` or time, in the configured zone")
	cmd.Flags().StringVar(&until, "until", "", "the `date` or time to stop before (default: now)")
	cmd.Flags().StringVar(&dsn, "database", "", "connection `string`; other users can see a flag, so prefer litellm.database or "+databaseVariable)
	_ = cmd.MarkFlagRequired("since") // fails only for an unknown flag
	return cmd
}

func importRange(cfg *config.Config, since, until string, now time.Time) (ledger.Range, error) {
	zone := cfg.Tariff.Zone.Location
	var from, to pricing.Date
	if err := from.UnmarshalText([]byte(since)); err != nil {
		return ledger.Range{}, fmt.Errorf("--since: %w", err)
	}
	within := ledger.Range{From: from.In(zone), To: now}
	if until != "" {
		if err := to.UnmarshalText([]byte(until)); err != nil {
			return within, fmt.Errorf("--until: %w", err)
		}
		within.To = to.In(zone)
	}
	if !within.From.Before(within.To) {
		return within, errors.New("--since must be before --until, which defaults to now")
	}
	if oldest := now.Add(-cfg.RequestRetention); cfg.RequestRetention > 0 && within.From.Before(oldest) {
		return within, fmt.Errorf("--since %s is older than request_retention, past which the ledger cannot tell whether it has counted a call: "+
			"use --since %s or later, or raise request_retention", since, oldest.In(zone).AddDate(0, 0, 1).Format(time.DateOnly))
	}
	return within, nil
}

// importStopped says how to go on.
func importStopped(cmd *cobra.Command, done spendlog.Progress, err error) error {
	if cmd.Context().Err() != nil {
		err = errors.New("interrupted")
	}
	if done.Read == 0 {
		return err
	}
	return fmt.Errorf("%w\n%s of %s rows are in; go on with --since %s", err, count(done.Read), count(done.Total), done.Last.UTC().Format(time.RFC3339))
}

const clearLine = "\r\x1b[K"

func progressBar(p spendlog.Progress) string {
	const width = 30
	// Rows can arrive during the import.
	total := max(p.Total, p.Read, 1)
	filled := int(width * p.Read / total)
	return fmt.Sprintf("[%s%s] %3d%%  %s of %s rows", strings.Repeat("#", filled), strings.Repeat(" ", width-filled), 100*p.Read/total, count(p.Read), count(max(p.Total, p.Read)))
}

func writeImported(out io.Writer, done spendlog.Progress, zone *time.Location) error {
	if done.Read == 0 {
		_, err := fmt.Fprintln(out, "The spend logs have no row in that time.")
		return err
	}
	const layout = "2006-01-02 15:04 MST"
	_, err := fmt.Fprintf(out, "Imported %s rows from %s to %s. Calls that the ledger already had count once.\n",
		count(done.Sent), done.First.In(zone).Format(layout), done.Last.In(zone).Format(layout))
	return err
}
