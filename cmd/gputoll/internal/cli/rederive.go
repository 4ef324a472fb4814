package cli

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/gputoll/gputoll/internal/transport/costapi"
)

func (g *globals) rederiveCommand() *cobra.Command {
	rederive := route{http.MethodPost, costapi.RederiveRoute}
	cmd := &cobra.Command{
		Use: "rederive", Short: "Apply today's matching rules to the stored sightings", Args: cobra.NoArgs,
		Long: "Derive the requests of a time again from their sightings, and show how they differ.\n" +
			"A closed month stays as it is: its differences become corrections in the next open statement.\nThis can take many minutes.",
		Example: "  gputoll rederive --from 2026-10-01 --to 2026-11-01 --dry-run",
		RunE:    func(cmd *cobra.Command, _ []string) error { return ask(g, cmd, rederive, nil, writeRederivation) },
	}
	rederive.addFlags(cmd)
	return cmd
}

func writeRederivation(out io.Writer, d *costapi.Rederivation) error {
	r := &report{out: out}
	if d.Added+d.Removed+d.Changed == 0 {
		r.line("No differences: the stored requests follow today's rules.")
		return r.err
	}
	r.line("Requests: %s added, %s removed, %s changed.", count(d.Added), count(d.Removed), count(d.Changed))
	for _, month := range d.Months {
		t := table{textColumns: 2}
		t.add("TEAM", "MODEL", "REQUESTS", "INPUT", "CACHED", "OUTPUT", "UNPRICED", "COST "+month.Currency)
		for _, line := range month.Lines {
			t.add(changeCells(cmp.Or(line.Team, "(unattributed)"), cmp.Or(line.Model, "(none)"), line.Change)...)
		}
		if month.Truncated {
			t.add("(more, not listed)")
		}
		t.add(changeCells("Total", "", month.Change)...)
		if month.Closed {
			r.table(month.Month+" is closed, so its differences become corrections in the next open statement", t)
		} else {
			r.table(month.Month+" is open", t)
		}
	}
	var examples []string
	for _, e := range d.Examples {
		text := []string{fmt.Sprintf("%s: %s, ended %s, team %q, model %q", e.Effect, cmp.Or(e.TraceID, e.ResponseID), e.End.Format(time.RFC3339), e.Team, e.Model)}
		for _, field := range e.Fields {
			text = append(text, fmt.Sprintf("%s from %q to %q", field.Name, field.Before, field.After))
		}
		examples = append(examples, strings.Join(text, "; "))
	}
	r.list("Examples", examples)
	if r.line(""); d.DryRun {
		r.line("This was a dry run: nothing is stored.")
	} else {
		r.line("The differences are stored.")
	}
	return r.err
}

func changeCells(team, model string, c costapi.Change) []string {
	cells := []string{count(c.Requests), count(c.InputTokens), count(c.CachedInputTokens), count(c.OutputTokens), count(c.UnpricedTokens), money(c.Cost)}
	for i, cell := range cells {
		if cell[0] != '-' && strings.Trim(cell, "0.") != "" {
			cells[i] = "+" + cell
		}
	}
	return append([]string{team, model}, cells...)
}
