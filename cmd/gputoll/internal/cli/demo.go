package cli

import (
	"fmt"
	"io"
	"time"

	"github.com/spf13/cobra"

	"github.com/gputoll/gputoll/cmd/gputoll/internal/demo"
	"github.com/gputoll/gputoll/costsvc/api"
)

type demoResult struct {
	Requests   int              `json:"requests"`
	Trace      []demo.TreeLine  `json:"trace"`
	Usage      *api.Usage       `json:"usage"`
	Simulation *demo.Simulation `json:"simulation"`
}

func (g *globals) demoCommand() *cobra.Command {
	var serve bool
	var listen string
	cmd := &cobra.Command{
		Use: "demo", Short: "Play recorded and simulated traffic through the real pipeline and show the result", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if !cmd.Flags().Changed("serve") {
				serve = isTerminal(cmd.OutOrStdout()) && !g.json
			}
			if serve {
				fmt.Fprintln(cmd.ErrOrStderr(), "Simulating weeks of traffic. This takes some seconds.")
			}
			return demo.Run(cmd.Context(), demo.Options{Listen: listen, Company: serve, Log: cmd.ErrOrStderr()}, func(session *demo.Session) error {
				simulation, err := session.Simulate(cmd.Context())
				if err != nil {
					return err
				}
				usage, err := session.RecordedUsage(cmd.Context())
				if err != nil {
					return err
				}
				if err := show(g, cmd, demoResult{session.Requests, session.Tree(), usage, simulation}, writeDemo); err != nil || !serve {
					return err
				}
				// Standard error keeps --json parseable.
				return session.Serve(func(tour demo.Tour) { writeTour(cmd.ErrOrStderr(), session, tour) })
			})
		},
	}
	cmd.Flags().BoolVar(&serve, "serve", false, "add weeks of simulated traffic and serve the page until Ctrl-C (default: at a terminal)")
	cmd.Flags().StringVar(&listen, "listen", "", "loopback `address` of the page (default: a free port)")
	return cmd
}

func writeTour(out io.Writer, session *demo.Session, tour demo.Tour) {
	page, since, until := session.Client.URL+"/", tour.SlowSince.Format(time.RFC3339), tour.SlowUntil.Format(time.RFC3339)
	fmt.Fprintf(out, `
The page has weeks of a simulated company, whose ids begin with sim-. No GPU ran that traffic.

The page:              %[1]s
Why was chat slow?     %[1]s?view=why&since=%[2]s&until=%[3]s
An agent in a loop:    %[1]s?view=run&session=%[4]s
Last month, closed:    %[1]s?view=statement&month=%[5]s
An id to search for:   %[6]s
In another terminal:   gputoll why --url %[7]s --since %[2]s --until %[3]s

Ctrl-C stops the demo and removes its data.
`, page, since, until, tour.LoopingSession, tour.Closed, session.ResponseID, session.Client.URL)
}

func writeDemo(out io.Writer, result demoResult) error {
	fmt.Fprintf(out, "Played %d recorded LiteLLM and vLLM requests. The pools and their prices are made up.\n\n", result.Requests)
	fmt.Fprintf(out, "One trace, as Langfuse gets it:\n\n")
	tree := table{textColumns: 4}
	for _, line := range result.Trace {
		tree.add(line.Name, line.Service, line.Duration.String(), line.Remark)
	}
	if err := tree.write(out); err != nil {
		return err
	}
	fmt.Fprintf(out, "\nCost by team:\n\n")
	if err := writeUsage(out, result.Usage); err != nil {
		return err
	}
	return writeSimulation(out, result.Simulation)
}

func writeSimulation(out io.Writer, simulation *demo.Simulation) error {
	share := func(part float64) string { return fmt.Sprintf("%.1f%%", 100*part) }
	t := table{textColumns: 1}
	t.add("TEAM", "TOKENS", "CHARGED", "FAIR")
	for _, team := range simulation.Teams {
		t.add(team.Team, share(team.Tokens), share(team.Charged), share(team.Fair))
	}
	r := &report{out: out}
	r.line("")
	r.line("A measured pool, priced from its spans with no benchmark. Its %s requests are simulated: no GPU ran them.", count(int64(simulation.Requests)))
	r.table("Each team's share, beside the fair one that the simulator knows:", t)
	r.line("")
	r.line("%s of the charges are on the wrong team.", share(simulation.Misplaced))
	return r.err
}
