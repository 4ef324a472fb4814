package cli

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/gputoll/gputoll/cmd/gputoll/internal/doctor"
)

func (g *globals) doctorCommand() *cobra.Command {
	checkup := doctor.Doctor{Getenv: os.Getenv}
	var probe doctor.Probe
	var withProbe bool
	cmd := &cobra.Command{
		Use: "doctor", Short: "Check the set-up and name the settings to change", Args: cobra.NoArgs,
		Long: "Check gputoll, Langfuse, LiteLLM and the engines, and name the settings to change. Exits with 1 on a problem.\n" +
			"The probe's key is GPUTOLL_PROBE_KEY, else litellm.key, else LITELLM_MASTER_KEY.",
		RunE: func(cmd *cobra.Command, _ []string) (err error) {
			if withProbe {
				checkup.Probe = &probe
			} else if cmd.Flags().Changed("model") || cmd.Flags().Changed("wait") {
				return errors.New("--model and --wait need --probe")
			}
			if probe.Wait <= 0 {
				return errors.New("--wait must be above 0, such as 2m")
			}
			var report doctor.Report
			if checkup.API, checkup.Config, err = g.client(); err != nil {
				report = doctor.Invalid(err)
			} else {
				if withProbe && !g.json {
					fmt.Fprintf(cmd.ErrOrStderr(), "Following one request. Each hop may take up to %s.\n", probe.Wait)
				}
				report = checkup.Run(cmd.Context())
			}
			if cmd.Context().Err() != nil {
				return errors.New("interrupted")
			}
			if err := show(g, cmd, report, writeFindings); err != nil {
				return err
			}
			if report.Count(doctor.Problem) > 0 {
				return errors.New("the set-up has problems")
			}
			return nil
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&checkup.LiteLLMConfig, "litellm-config", "", "LiteLLM's config.yaml, a `file` to check for what breaks metering or privacy")
	flags.BoolVar(&withProbe, "probe", false, "send one request through LiteLLM and follow it to the ledger and Langfuse")
	flags.StringVar(&probe.Model, "model", "", "the `name` of the chat model to probe (default: the first that a pool prices)")
	flags.DurationVar(&probe.Wait, "wait", 2*time.Minute, "how long each hop of the probe may take")
	return cmd
}

func writeFindings(out io.Writer, report doctor.Report) error {
	t := table{textColumns: 3}
	t.add("STATUS", "CHECK", "FINDING")
	for _, finding := range report.Findings {
		t.add(string(finding.Status), finding.Check, finding.Summary)
		if finding.Fix != "" {
			t.add("", "", "-> "+finding.Fix)
		}
	}
	if err := t.write(out); err != nil {
		return err
	}
	_, err := fmt.Fprintf(out, "\nProblems: %d. Warnings: %d. Unchecked: %d. OK: %d.\n",
		report.Count(doctor.Problem), report.Count(doctor.Warning), report.Count(doctor.Unchecked), report.Count(doctor.OK))
	return err
}
