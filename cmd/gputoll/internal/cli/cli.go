// Package cli holds gputoll's commands.
package cli

import (
	"cmp"
	"encoding/json"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/gputoll/gputoll/cmd/gputoll/internal/version"
	"github.com/gputoll/gputoll/internal/config"
)

// globals are the flags that all commands share.
type globals struct {
	configFile string
	url        string
	caFile     string
	json       bool
}

// NewCommand returns the gputoll command.
func NewCommand() *cobra.Command {
	g := &globals{}
	root := &cobra.Command{
		Use:   "gputoll",
		Short: "One trace and one price for every LiteLLM and vLLM request",
		Long: "gputoll gives every LiteLLM and vLLM request one trace and one price.\n\n" +
			"Commands that ask a running gputoll find it, and their token, in the configuration file.\n" +
			"Without the file, use --url and the environment variable GPUTOLL_TOKEN.",
		Version: version.String(), SilenceUsage: true, SilenceErrors: true,
	}
	flags := root.PersistentFlags()
	flags.StringVarP(&g.configFile, "config", "c", os.Getenv("GPUTOLL_CONFIG"), "configuration `file` (GPUTOLL_CONFIG)")
	// The variable is read later: --help prints defaults, and this one may hold a password.
	flags.StringVar(&g.url, "url", "", "address of the cost service (GPUTOLL_URL; default: listen.http)")
	flags.StringVar(&g.caFile, "ca-file", "", "PEM `file` of authorities to trust, in place of tls.ca_file (GPUTOLL_CA_FILE)")
	flags.BoolVar(&g.json, "json", false, "print JSON rather than a table")
	bill := g.billCommand()
	bill.AddCommand(g.billImportCommand())
	root.AddCommand(
		g.runCommand("run", "Run the collector and the cost service in one process", true),
		g.runCommand("serve", "Run the cost service alone, for otelcol-gputoll to send to", false),
		g.validateCommand(), g.ratesCommand(), g.usageCommand(), g.traceCommand(), g.replayCommand(),
		g.statementCommand(), bill, g.withCostCentreWarnings(g.closeCommand()), g.requestsCommand(), g.costCentresCommand(),
		g.litellmCommand(), g.demoCommand(), g.versionCommand(),
	)
	root.AddCommand(g.setupCommands()...)
	root.AddCommand(g.importCommand(), g.alertsCommand(), g.backupCommand(), g.migrateCommand(), g.deadLettersCommand())
	root.AddCommand(g.rederiveCommand(), g.forgetCommand(), g.planCommand(), g.whyCommand(), g.showbackCommand())
	root.AddCommand(g.reopenCommand(), g.adjustCommand(), g.auditCommand())
	return root
}

func (g *globals) config() (*config.Config, error) {
	cfg, err := config.Load(g.configFile)
	if file := cmp.Or(g.caFile, os.Getenv("GPUTOLL_CA_FILE")); err == nil && file != "" {
		err = cfg.TLS.SetCAFile(file)
	}
	return cfg, err
}

// show prints an answer for a program or for a person.
func show[T any](g *globals, cmd *cobra.Command, answer T, forPeople func(io.Writer, T) error) error {
	if !g.json {
		return forPeople(cmd.OutOrStdout(), answer)
	}
	encoder := json.NewEncoder(cmd.OutOrStdout())
	encoder.SetIndent("", "  ")
	return encoder.Encode(answer)
}
