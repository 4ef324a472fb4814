package cli

import (
	"github.com/spf13/cobra"

	"github.com/gputoll/gputoll/costsvc/statement"
)

func (g *globals) adjustCommand() *cobra.Command {
	var adjustment statement.Adjustment
	var by string
	cmd := &cobra.Command{
		Use: "adjust MONTH AMOUNT", Short: "Move a charge to another team or cost centre", Args: cobra.ExactArgs(2),
		Long: "Move a charge. The month's total stays as it is.\nA team's cost centre is filled in, and a charge that moves to a cost centre alone stays with its team.",
		Example: `  gputoll adjust 2026-10 120.00 --from-team search --to-cost-centre 4712 --reason "the pilot is paid by marketing"` + "\n" +
			`  gputoll adjust 2026-10 80 --from-team search --to-platform --reason "our load test"`,
		RunE: func(cmd *cobra.Command, args []string) error {
			month, client, err := g.monthAndClient(args[0])
			if err != nil {
				return err
			}
			if adjustment.Amount, err = statement.ParseMoney(args[1]); err != nil {
				return err
			}
			event, err := client.Adjust(cmd.Context(), month, adjustment, by)
			if err != nil {
				return err
			}
			return showEvent(g, cmd, "Recorded in", event)
		},
	}
	addByFlag(cmd, &by)
	addReasonFlag(cmd, &adjustment.Reason)
	addPartyFlags(cmd, "from", "pays less", &adjustment.From)
	addPartyFlags(cmd, "to", "pays more", &adjustment.To)
	cmd.Flags().StringVar(&adjustment.ID, "id", "", "a `name` of your own, which makes the command safe to repeat")
	cmd.SetFlagErrorFunc(explainNegativeAmount)

	var what statement.Withdrawal
	withdraw := g.withdrawCommand(&what, "Withdraw an adjustment")
	withdraw.Flags().StringVar(&what.Adjustment, "id", "", "the adjustment's `id`, as gputoll audit shows it")
	withdraw.MarkFlagsOneRequired("id")
	cmd.AddCommand(withdraw)
	return cmd
}

func addPartyFlags(cmd *cobra.Command, side, effect string, party *statement.Party) {
	cmd.Flags().StringVar(&party.Team, side+"-team", "", "the `team` that "+effect+", by its id or alias")
	cmd.Flags().StringVar(&party.CostCentre, side+"-cost-centre", "", "the cost `centre` that "+effect)
	cmd.Flags().BoolVar(&party.Platform, side+"-platform", false, "the platform "+effect)
	cmd.MarkFlagsOneRequired(side+"-team", side+"-cost-centre", side+"-platform")
}
