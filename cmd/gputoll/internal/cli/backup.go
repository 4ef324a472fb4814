package cli

import (
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/gputoll/gputoll/costsvc/store/sqlite"
)

func (g *globals) backupCommand() *cobra.Command {
	type backup struct {
		File  string `json:"file"`
		Bytes int64  `json:"bytes"`
	}
	return &cobra.Command{
		Use: "backup FILE", Short: "Copy the ledger and the closed statements to a new file, even while gputoll runs", Args: cobra.ExactArgs(1),
		Long: "Copies data_dir/ledger.db as it is at one moment. Run it on gputoll's machine, as gputoll's user.\n" +
			"To restore, put the file into an empty data_dir as ledger.db, and start gputoll.",
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := g.config()
			if err != nil {
				return err
			}
			if !cfg.Storage.IsEmbedded() {
				return errors.New("the ledger is on the servers under storage: back up PostgreSQL first and ClickHouse second, with their own tools")
			}
			if err := sqlite.Backup(cmd.Context(), cfg.LedgerFile(), args[0]); err != nil {
				return err
			}
			info, err := os.Stat(args[0])
			if err != nil {
				return err
			}
			return show(g, cmd, backup{args[0], info.Size()}, func(out io.Writer, b backup) error {
				_, err := fmt.Fprintf(out, "Wrote and checked %s, %d bytes.\n", b.File, b.Bytes)
				return err
			})
		},
	}
}
