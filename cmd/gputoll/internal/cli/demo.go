package cli

import (
	"fmt"
	"io"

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
			return demo.Run(cmd.Context(), demo.Options{Listen: listen, Log: cmd.ErrOrStderr()}, func(session *demo.Session) error {
				// Read before the simulation and the sample history are added, so that it is the recorded traffic's alone.
				usage, err := session.Client.Usage(cmd.Context(), "", "", "team")
				if err != nil {
					return err
				}
				simulation, err := session.Simulate(cmd.Context())
				if err != nil {
					return err
				}
				if err := show(g, cmd, demoResult{session.Requests, session.Tree(), usage, simulation}, writeDemo); err != nil || !serve {
					return err
				}
				return serveDemo(cmd, session)
			})
		},
	}
	cmd.Flags().BoolVar(&serve, "serve", false, "add sample history and serve the page until Ctrl-C (default: at a terminal)")
	cmd.Flags().StringVar(&listen, "listen", "", "loopback `address` of the page (default: a free port)")
	return cmd
}

// serveDemo writes to standard error, which keeps --json parseable.
func serveDemo(cmd *cobra.Command, session *demo.Session) error {
	if err := session.AddHistory(cmd.Context()); err != nil && cmd.Context().Err() == nil {
		return err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "\nThe page, with sample history added:  %s/\nAn id to search for:                  %s\n\nCtrl-C stops the demo and removes its data.\n",
		session.Client.URL, session.ResponseID)
	session.Wait()
	return nil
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
