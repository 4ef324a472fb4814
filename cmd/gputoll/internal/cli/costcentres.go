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
	var dateOrder string
	cmd := &cobra.Command{
		Use: "cost-centres [FILE]", Short: "Show which cost centre pays for each team, as gputoll reads it", Args: cobra.MaximumNArgs(1),
		Long: "Show which cost centre pays for each team, as gputoll reads it: from the CSV file FILE\nalone, or else from the configuration and the file that it names.",
		RunE: func(cmd *cobra.Command, args []string) error {
			mappings, err := g.costCentres(args, dateOrder)
			if err != nil {
				return err
			}
			return show(g, cmd, append(costcentre.Table{}, mappings...), writeCostCentres)
		},
	}
	cmd.Flags().StringVar(&dateOrder, "date-order", "", "how to read 01/02/2026 in FILE: dmy or mdy (default: cost_centres.date_order)")
	return cmd
}

func (g *globals) costCentres(files []string, dateOrder string) (costcentre.Table, error) {
	cfg, err := g.config()
	if err != nil {
		return nil, err
	}
	if len(files) == 0 {
		return cfg.CostCentreTable, nil
	}
	return costcentre.Load(costcentre.Config{File: files[0], DateOrder: cmp.Or(dateOrder, cfg.CostCentres.DateOrder)}, "", cfg.Tariff.Zone.Location)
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
