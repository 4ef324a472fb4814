package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"text/template"
	"time"

	"github.com/shopspring/decimal"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/gputoll/gputoll/internal/model/advice"
)

//go:embed init.yaml.tmpl
var initTemplate string

// initChoices have no defaults: one decides who can read prompts, the other what Langfuse must store.
type initChoices struct {
	Content, Baseline string
	// GPUs and Cost are optional. With them the file has a pool, from the day From.
	GPUs, Cost, From string
}

// checkPool leaves a pool out unless its figures are given, since made-up ones would be billed.
func (c *initChoices) checkPool() error {
	if c.GPUs+c.Cost == "" {
		return nil
	}
	for _, text := range []*string{&c.GPUs, &c.Cost} {
		number, err := decimal.NewFromString(*text)
		if err != nil || !number.IsPositive() || strings.ContainsAny(*text, "eE") {
			return errors.New("a pool needs both --gpus and --cost-per-gpu-hour, as plain numbers above 0 such as 4 and 2.40")
		}
		*text = number.String()
	}
	c.From = time.Now().UTC().Format(time.DateOnly)
	return nil
}

// choice is a setting that comes from a flag or from a question.
type choice struct {
	flag, question string
	value          *string
	parse          func(string) (string, error)
}

func (c *initChoices) list() []choice {
	return []choice{
		{"--content", "Should prompts and completions reach Langfuse? Answer keep or drop: ", &c.Content, parseContent},
		{"--baseline", "What share of healthy traces should reach Langfuse? Failed and slow ones always do. Answer 0 to 1, such as 0.1: ", &c.Baseline, parseBaseline},
	}
}

func parseContent(text string) (string, error) {
	if content := strings.ToLower(text); content == "keep" || content == "drop" {
		return content, nil
	}
	return "", fmt.Errorf("%q is neither keep nor drop", text)
}

func parseBaseline(text string) (string, error) {
	if share, err := strconv.ParseFloat(text, 64); err == nil && share >= 0 && share <= 1 {
		return strconv.FormatFloat(share, 'f', -1, 64), nil
	}
	return "", fmt.Errorf("%q is not a share from 0 to 1: for 10%%, write 0.1", text)
}

// complete checks the flags and asks for what they left out. in is nil when there is nobody to ask.
func (c *initChoices) complete(ctx context.Context, in io.Reader, out io.Writer) error {
	var open []choice
	for _, choice := range c.list() {
		var err error
		if *choice.value == "" {
			open = append(open, choice)
		} else if *choice.value, err = choice.parse(*choice.value); err != nil {
			return fmt.Errorf("%s: %w", choice.flag, err)
		}
	}
	if len(open) > 0 && in == nil {
		return errors.New("without a terminal, choose with --content keep|drop (whether prompts reach Langfuse) and --baseline 0..1 (the share of healthy traces that does)")
	}
	// A read cannot be interrupted, and Ctrl-C only ends the context.
	answered := make(chan error, 1)
	go func() { answered <- askAll(open, bufio.NewScanner(in), out) }()
	select {
	case err := <-answered:
		return err
	case <-ctx.Done():
		return errors.New("interrupted, so nothing was written")
	}
}

func askAll(choices []choice, lines *bufio.Scanner, out io.Writer) (err error) {
	for _, choice := range choices {
		for *choice.value == "" {
			fmt.Fprint(out, choice.question)
			if !lines.Scan() {
				return fmt.Errorf("no answer for %s, so nothing was written", choice.flag)
			}
			if *choice.value, err = choice.parse(strings.TrimSpace(lines.Text())); err != nil {
				fmt.Fprintln(out, err)
			}
		}
	}
	return nil
}

func terminal(in io.Reader) io.Reader {
	if file, ok := in.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		return in
	}
	return nil
}

func (g *globals) initCommand() *cobra.Command {
	var choices initChoices
	var force bool
	type written struct {
		File string `json:"file"`
	}
	cmd := &cobra.Command{
		Use: "init [FILE]", Short: "Write a starting configuration (default: gputoll.yaml)", Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			path := cmp.Or(g.configFile, "gputoll.yaml")
			if len(args) == 1 {
				path = args[0]
			}
			if _, err := os.Lstat(path); err == nil && !force {
				return fmt.Errorf("%s exists: name another file, or replace it with --force", path)
			}
			if err := choices.checkPool(); err != nil {
				return err
			}
			if err := choices.complete(cmd.Context(), terminal(cmd.InOrStdin()), cmd.ErrOrStderr()); err != nil {
				return err
			}
			if err := writeStartingConfig(path, choices, force); err != nil {
				return err
			}
			todo := "Fill in langfuse and pools: until then traces go nowhere and tokens are unpriced. A pool needs no benchmark."
			if choices.GPUs != "" {
				todo = "Its pool measures its own prices. Check currency, and fill in langfuse: until then traces go nowhere."
			}
			return show(g, cmd, written{path}, func(out io.Writer, w written) error {
				_, err := fmt.Fprintf(out, "Wrote %[1]s. %[3]s Then:\n"+
					"  gputoll run --config %[1]s\n  gputoll doctor --config %[1]s\n"+
					"docs/connect.md has LiteLLM's settings. Without these two, some calls go unbilled or lose their team:\n"+
					"  OTEL_TRACES_SAMPLER=always_on\n  %[2]s\n", w.File, advice.EnoughAttributes, todo)
				return err
			})
		},
	}
	cmd.Flags().StringVar(&choices.Content, "content", "", "`keep|drop`: whether prompts and completions reach Langfuse")
	cmd.Flags().StringVar(&choices.Baseline, "baseline", "", "the `share` of healthy traces that reaches Langfuse, from 0 to 1")
	cmd.Flags().StringVar(&choices.GPUs, "gpus", "", "write a measured pool with this `number` of GPUs, from today")
	cmd.Flags().StringVar(&choices.Cost, "cost-per-gpu-hour", "", "the `amount` that one of them costs an hour")
	cmd.Flags().BoolVar(&force, "force", false, "replace the file if it exists")
	return cmd
}

func writeStartingConfig(path string, choices initChoices, force bool) error {
	var text bytes.Buffer
	if err := template.Must(template.New("init").Parse(initTemplate)).Execute(&text, choices); err != nil {
		return err
	}
	mode := os.O_EXCL
	if force {
		mode = os.O_TRUNC
	}
	const private fs.FileMode = 0o600 // people put keys in it
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|mode, private)
	if err != nil {
		return err
	}
	_, err = text.WriteTo(file)
	return errors.Join(err, file.Close())
}
