package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/gputoll/gputoll/cmd/gputoll/internal/app"
	"github.com/gputoll/gputoll/cmd/gputoll/internal/version"
)

func (g *globals) runCommand(name, short string, withCollector bool) *cobra.Command {
	return &cobra.Command{
		Use: name, Short: short, Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			// First, so that a signal during the start waits rather than ends the process.
			hangups := make(chan os.Signal, 1)
			signal.Notify(hangups, syscall.SIGHUP)
			cfg, err := g.config()
			if err != nil {
				return err
			}
			if err := cfg.CheckTLSFiles(cmd.Context(), withCollector); err != nil {
				return err
			}
			return app.Run(cmd.Context(), app.Options{
				Config: cfg, Collector: withCollector, Log: cmd.ErrOrStderr(), Reloads: hangups, Load: g.config,
			})
		},
	}
}

type validation struct {
	Valid    bool     `json:"valid"`
	Error    string   `json:"error,omitempty"`
	Warnings []string `json:"warnings"`
}

func (g *globals) validateCommand() *cobra.Command {
	return &cobra.Command{
		Use: "validate [FILE]", Short: "Check a configuration file without starting anything", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 1 {
				g.configFile = args[0]
			}
			if g.configFile == "" {
				return errors.New("name the file to check: gputoll validate --config FILE")
			}
			cfg, err := g.config()
			if err == nil {
				err = app.CheckPipeline(cmd.Context(), cfg)
			}
			result := validation{Valid: err == nil, Warnings: []string{}}
			if err != nil {
				result.Error = err.Error()
			} else {
				result.Warnings = append(result.Warnings, cfg.Warnings(true)...)
			}
			return errors.Join(err, show(g, cmd, result, writeValidation))
		},
	}
}

func writeValidation(out io.Writer, result validation) (err error) {
	for _, warning := range result.Warnings {
		fmt.Fprintln(out, "Note:", warning)
	}
	if result.Valid {
		_, err = fmt.Fprintln(out, "The configuration is valid.")
	}
	return err
}

func (g *globals) versionCommand() *cobra.Command {
	type release struct {
		Version string `json:"version"`
	}
	return &cobra.Command{
		Use: "version", Short: "Print the version", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return show(g, cmd, release{version.String()}, func(out io.Writer, r release) error {
				_, err := fmt.Fprintln(out, "gputoll", r.Version)
				return err
			})
		},
	}
}
