package cli

import (
	"errors"
	"os"

	"github.com/mattn/go-isatty"
	"github.com/spf13/cobra"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/export"
	"github.com/gputoll/gputoll/costsvc/statement"
)

func (g *globals) statementCommand() *cobra.Command {
	var team, formatName, output string
	var revision int
	cmd := &cobra.Command{
		Use: "statement MONTH", Short: "Show or export a month's statement", Args: cobra.ExactArgs(1),
		Example: "  gputoll statement 2026-10\n  gputoll statement 2026-10 --team team-search --format xlsx --output search.xlsx",
		RunE: func(cmd *cobra.Command, args []string) error {
			month, client, err := g.monthAndClient(args[0])
			if err != nil {
				return err
			}
			if g.json && formatName == "" {
				formatName = string(export.JSON)
			}
			if formatName == "" {
				if output != "" {
					return errors.New("--output needs --format")
				}
				s, err := client.StatementRevision(cmd.Context(), month, revision, team)
				if err != nil {
					return err
				}
				return writeStatement(cmd.OutOrStdout(), s)
			}
			format, err := export.ParseFormat(formatName)
			if err != nil {
				return err
			}
			if format == export.XLSX && output == "" && isTerminal(cmd.OutOrStdout()) {
				return errors.New("a workbook cannot be shown here: name a file with --output")
			}
			data, err := client.ExportRevision(cmd.Context(), month, revision, team, format)
			if err != nil {
				return err
			}
			if output != "" {
				return os.WriteFile(output, data, 0o600)
			}
			_, err = cmd.OutOrStdout().Write(data)
			return err
		},
	}
	cmd.Flags().StringVar(&team, "team", "", "one team's statement, by its id or alias")
	cmd.Flags().StringVar(&formatName, "format", "", "export as csv, csv-eu, xlsx, json, focus or journal")
	cmd.Flags().IntVar(&revision, "revision", 0, "the month as that closing left it, from 1")
	cmd.Flags().StringVarP(&output, "output", "o", "", "write the export to this `file`")
	return cmd
}

func (g *globals) monthAndClient(text string) (statement.Month, *api.Client, error) {
	month, err := statement.ParseMonth(text)
	if err != nil {
		return 0, nil, err
	}
	client, _, err := g.client()
	return month, client, err
}

func isTerminal[T any](stream T) bool {
	file, isFile := any(stream).(*os.File)
	return isFile && isatty.IsTerminal(file.Fd())
}
