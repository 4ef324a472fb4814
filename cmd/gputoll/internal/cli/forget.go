package cli

import (
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/spf13/cobra"

	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

func (g *globals) forgetCommand() *cobra.Command {
	var whom costapi.Forget
	cmd := &cobra.Command{
		Use: "forget", Short: "Remove an end user's or a user's identifier from the ledger", Args: cobra.NoArgs,
		Long: "Remove identifiers from the stored requests and sightings. Totals and statements stay. This cannot be undone.\n" +
			"It rewrites the ledger, which can take many minutes, so name several at once.",
		Example: "  gputoll forget --end-user alice@example.com --end-user bob@example.com",
		RunE: func(cmd *cobra.Command, _ []string) error {
			for _, ids := range [][]string{whom.EndUsers, whom.Users} {
				for i, id := range ids {
					ids[i] = sighting.Clip(id) // JSON would repair invalid UTF-8 in another way
				}
			}
			body, err := json.Marshal(whom)
			if err != nil {
				return err
			}
			return ask(g, cmd, route{http.MethodPost, costapi.ForgetRoute}, body, writeForgotten)
		},
	}
	cmd.Flags().StringArrayVar(&whom.EndUsers, "end-user", nil, "the `id` of an end user; repeat for several")
	cmd.Flags().StringArrayVar(&whom.Users, "user", nil, "the `id` of a LiteLLM user who owns keys; repeat for several")
	cmd.MarkFlagsOneRequired("end-user", "user")
	cmd.MarkFlagsMutuallyExclusive("end-user", "user")
	return cmd
}

func writeForgotten(out io.Writer, f *costapi.Forgotten) error {
	r, field := &report{out: out}, strings.ReplaceAll(f.Field, "_", " ")
	if f.Sightings == 0 {
		r.line("No stored sighting had such an identifier as its %s. Any that remained in requests or totals is removed.", field)
	} else {
		r.line("Removed the %s from %s sightings and from their requests. Tokens and cost are unchanged.", field, count(f.Sightings))
	}
	r.list("Not reached", f.NotReached)
	return r.err
}
