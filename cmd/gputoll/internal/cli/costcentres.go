package cli

import (
	"cmp"
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/gputoll/gputoll/costsvc/costcentre"
)

func (g *globals) costCentresCommand() *cobra.Command {
	var flags costcentre.Config
	cmd := &cobra.Command{
		Use: "cost-centres [FILE]", Short: "Show which cost centre pays for each team, as gputoll reads it", Args: cobra.MaximumNArgs(1),
		Long: "Show which cost centre pays for each team, as gputoll reads it: from the CSV or .xlsx file FILE\nalone, or else from the configuration and the file that it names.",
		RunE: func(cmd *cobra.Command, args []string) error {
			mappings, warnings, err := g.costCentres(args, flags)
			if err != nil {
				return err
			}
			warn(cmd, warnings)
			return show(g, cmd, append(costcentre.Table{}, mappings...), writeCostCentres)
		},
	}
	cmd.Flags().StringVar(&flags.DateOrder, "date-order", "", "how to read 01/02/2026 in FILE: dmy or mdy (default: cost_centres.date_order)")
	cmd.Flags().StringVar(&flags.Encoding, "encoding", "", "that of a FILE which is not UTF-8, such as windows-1250 (default: cost_centres.encoding)")
	return cmd
}

func (g *globals) costCentres(files []string, flags costcentre.Config) (table costcentre.Table, warnings []string, err error) {
	cfg, err := g.config()
	if err != nil {
		return nil, nil, err
	}
	if len(files) == 0 {
		return cfg.CostCentreTable, cfg.CostCentreWarnings, nil
	}
	return costcentre.LoadWithWarnings(costcentre.Config{
		File: files[0], DateOrder: cmp.Or(flags.DateOrder, cfg.CostCentres.DateOrder), Encoding: cmp.Or(flags.Encoding, cfg.CostCentres.Encoding),
	}, "", cfg.Tariff.Zone.Location)
}

// withCostCentreWarnings makes a command that freezes the names first show those in doubt.
func (g *globals) withCostCentreWarnings(cmd *cobra.Command) *cobra.Command {
	cmd.PreRunE = func(cmd *cobra.Command, _ []string) error {
		cfg, err := g.config()
		if err == nil {
			warn(cmd, cfg.CostCentreWarnings)
		}
		return err
	}
	return cmd
}

func warn(cmd *cobra.Command, warnings []string) {
	for _, warning := range warnings {
		cmd.PrintErrln("gputoll: warning:", printable(warning))
	}
}

func writeCostCentres(out io.Writer, mappings costcentre.Table) error {
	if len(mappings) == 0 {
		_, err := fmt.Fprintln(out, "No team has a cost centre.")
		return err
	}
	t := table{textColumns: 4}
	t.add("TEAM", "COST CENTRE", "FIRST DAY", "LAST DAY")
	for _, m := range mappings {
		first, last := "-", "-"
		if !m.From.IsZero() {
			first = m.From.Format(time.DateOnly)
		}
		if !m.Until.IsZero() {
			last = m.Until.Add(-time.Nanosecond).Format(time.DateOnly)
		}
		t.add(m.Team, m.CostCentre, first, last)
	}
	return t.write(out)
}
