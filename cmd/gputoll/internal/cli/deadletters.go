package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"go.opentelemetry.io/collector/config/configopaque"

	"github.com/gputoll/gputoll/exporters/langfuseexporter"
	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/disk/deadletter"
)

// deadLetter is a letter as the commands show it.
type deadLetter struct {
	ID string `json:"id"`
	deadletter.Envelope
	Bytes     int  `json:"bytes"`
	Delivered bool `json:"delivered,omitempty"`
	// Error says why the letter could not be read or replayed.
	Error string `json:"error,omitempty"`
}

type deadLetters struct {
	Letters []deadLetter `json:"letters"`
}

func (g *globals) deadLettersCommand() *cobra.Command {
	var otherDir string
	command := &cobra.Command{Use: "dead-letters", Short: "List and replay the spans that Langfuse refused for good"}
	command.PersistentFlags().StringVar(&otherDir, "dir", "", "the `directory` of otelcol-gputoll's langfuse exporter (default: dead-letters in data_dir)")
	run := func(cmd *cobra.Command, replay bool) error {
		cfg, err := g.config()
		if err != nil {
			return err
		}
		dir := deadletter.Dir(cmp.Or(otherDir, filepath.Join(cfg.DataDir, "dead-letters")))
		ids, err := dir.IDs()
		if errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("%s does not exist: pass the --config that gputoll runs with, or --dir", dir)
		} else if err != nil {
			return err
		}
		sender := &letterSender{cfg: cfg, own: otherDir == "", resenders: map[config.Langfuse]*langfuseexporter.Resender{}, down: map[config.Langfuse]error{}}
		report, kept := deadLetters{Letters: []deadLetter{}}, 0
		for _, id := range ids {
			letter, err := dir.Read(id)
			if errors.Is(err, fs.ErrNotExist) {
				continue
			}
			row := deadLetter{ID: id, Envelope: letter.Envelope, Bytes: len(letter.Body)}
			if replay && err == nil {
				if err = sender.send(cmd.Context(), letter); err == nil {
					// Going on would send more letters that the next replay repeats.
					if err := dir.Remove(id); err != nil {
						return fmt.Errorf("letter %s was delivered; remove it before the next replay: %w", id, err)
					}
					row.Delivered = true
				}
			}
			if err != nil {
				row.Error, kept = err.Error(), kept+1
			}
			report.Letters = append(report.Letters, row)
		}
		if err := show(g, cmd, report, writeDeadLetters); err != nil || !replay || kept == 0 {
			return err
		}
		return fmt.Errorf("%d of %d dead letters were not delivered and are kept", kept, len(report.Letters))
	}
	command.AddCommand(&cobra.Command{
		Use: "list", Short: "List the dead letters, oldest first", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return run(cmd, false) },
	}, &cobra.Command{
		Use: "replay", Short: "Send each dead letter to its project, and remove those that Langfuse accepts", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return run(cmd, true) },
	})
	return command
}

// letterSender sends letters with the configured keys.
type letterSender struct {
	cfg *config.Config
	// own is set when this configuration's gputoll wrote the letters.
	own       bool
	resenders map[config.Langfuse]*langfuseexporter.Resender
	// down spares a project that is unreachable or refuses its keys a request for every letter.
	down map[config.Langfuse]error
}

func (s *letterSender) send(ctx context.Context, letter deadletter.Letter) (err error) {
	project, found := s.projectOf(letter.Envelope)
	if !found {
		return fmt.Errorf("no project in the configuration has the public key %s", letter.PublicKey)
	}
	if err := s.down[project]; err != nil {
		return err
	}
	if s.resenders[project] == nil {
		settings := langfuseexporter.NewDefaultConfig()
		settings.Host, settings.PublicKey, settings.SecretKey = project.Host, configopaque.String(project.PublicKey), project.SecretKey
		if settings.TLS, err = s.cfg.LangfuseTLS(); err == nil {
			s.resenders[project], err = langfuseexporter.NewResender(ctx, settings)
		}
		if err != nil {
			s.down[project] = err
			return err
		}
	}
	if err = s.resenders[project].Send(ctx, letter); !errors.Is(err, langfuseexporter.ErrRefused) {
		s.down[project] = err
	}
	return err
}

// projectOf goes by the public key. After a change of keys, gputoll's own letters follow their team.
func (s *letterSender) projectOf(letter deadletter.Envelope) (project config.Langfuse, found bool) {
	for _, team := range append([]string{""}, slices.Sorted(maps.Keys(s.cfg.Teams))...) {
		if p := s.cfg.LangfuseFor(team); p.PublicKey == letter.PublicKey && (!found || p.Host == letter.Host) {
			project, found = p, true
		}
	}
	switch {
	case found || !s.own:
		return project, found
	case len(letter.Teams) == 0:
		return s.cfg.Langfuse, s.cfg.Langfuse.Host != ""
	default:
		return s.cfg.LangfuseFor(letter.Teams[0]), s.cfg.Teams[letter.Teams[0]].Langfuse != nil
	}
}

func writeDeadLetters(out io.Writer, report deadLetters) error {
	if len(report.Letters) == 0 {
		_, err := fmt.Fprintln(out, "There are no dead letters.")
		return err
	}
	t := table{textColumns: 5}
	t.add("REFUSED", "PROJECT", "TRACE", "SPAN", "ANSWER")
	for _, letter := range report.Letters {
		when, answer := letter.Time.Format(time.RFC3339), cmp.Or(letter.Error, letter.Answer)
		if letter.Time.IsZero() {
			when = letter.ID
		}
		if letter.Delivered {
			answer = "delivered"
		}
		t.add(when, letter.Project, letter.TraceID, letter.SpanID, answer)
	}
	return t.write(out)
}
