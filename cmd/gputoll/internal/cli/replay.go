package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/gputoll/gputoll/internal/transport/replay"
)

type replayed struct {
	Batches  int `json:"batches"`
	Spans    int `json:"spans"`
	BadLines int `json:"bad_lines"`
}

func (g *globals) replayCommand() *cobra.Command {
	var endpoint string
	var shift time.Duration
	cmd := &cobra.Command{
		Use: "replay FILE", Short: "Send a file of OTLP/JSON lines to a running collector", Args: cobra.ExactArgs(1),
		Long: "Send a file of OTLP/JSON lines, plain or gzipped, to a running collector. - is standard input.\nSending the same file again adds nothing to the ledger.",
		RunE: func(cmd *cobra.Command, args []string) error {
			cfg, err := g.config()
			if err != nil {
				return err
			}
			if endpoint == "" && cfg.Listen.OTLPHTTP == "" {
				return errors.New("listen.otlp_http is off: name a collector with --endpoint")
			}
			file := io.NopCloser(cmd.InOrStdin())
			if args[0] != "-" {
				if file, err = os.Open(args[0]); err != nil {
					return err
				}
			}
			defer file.Close()
			sender := replay.Sender{URL: cmp.Or(endpoint, localURL(cfg.Listen.OTLPHTTP, cfg.TLS.OTLPHTTP)+"/v1/traces"), Token: token(cfg.Auth.Ingest)}
			if sender.HTTP, err = httpClient(cmd.Context(), sender.URL, cfg.TLS, cfg.TLS.OTLPHTTP); err != nil {
				return err
			}
			result, err := replayFile(cmd, file, sender, shift)
			return errors.Join(err, show(g, cmd, result, func(out io.Writer, r replayed) error {
				_, err := fmt.Fprintf(out, "Sent %d spans in %d batches.\n", r.Spans, r.Batches)
				return err
			}))
		},
	}
	cmd.Flags().StringVar(&endpoint, "endpoint", "", "OTLP/HTTP `URL` with its path (default: listen.otlp_http)")
	cmd.Flags().DurationVar(&shift, "shift", 0, "move every span by this `duration`, such as -24h; moved spans are new requests")
	return cmd
}

func replayFile(cmd *cobra.Command, file io.Reader, sender replay.Sender, shift time.Duration) (result replayed, _ error) {
	const maxReported = 10
	for td, err := range replay.Batches(file) {
		if err != nil {
			if result.BadLines++; result.BadLines <= maxReported {
				cmd.PrintErrln(err)
			}
			continue
		}
		replay.Shift(td, shift)
		if err := sender.Send(cmd.Context(), td); err != nil {
			return result, err
		}
		result.Batches, result.Spans = result.Batches+1, result.Spans+td.SpanCount()
	}
	if result.BadLines > 0 {
		return result, fmt.Errorf("%d lines could not be read", result.BadLines)
	}
	return result, nil
}
