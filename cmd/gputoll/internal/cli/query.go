package cli

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

// route is one of the cost service's, whose parameters are a command's flags. A {month} in its path is the command's argument.
type route struct{ method, path string }

func (r route) parameters() []costapi.Parameter {
	// An id is the argument of trace.
	return slices.DeleteFunc(api.Parameters(r.method+" "+r.path), func(p costapi.Parameter) bool { return p.Name == "id" })
}

func flagName(p costapi.Parameter) string { return strings.ReplaceAll(p.Name, "_", "-") }

func (r route) addFlags(cmd *cobra.Command) {
	flags := cmd.Flags()
	flags.SortFlags = false
	for _, p := range r.parameters() {
		name, help := flagName(p), p.Description
		if p.Choices != nil {
			help += ": " + strings.Join(p.Choices, ", ")
		}
		switch p.Kind {
		case costapi.List:
			flags.StringArray(name, nil, help)
		case costapi.Integer:
			flags.Int(name, 0, help)
		case costapi.Boolean:
			flags.Bool(name, false, help)
		default:
			flags.String(name, "", help)
		}
		if p.Required {
			_ = cmd.MarkFlagRequired(name) // it exists
		}
	}
}

// query has the flags that were given.
func (r route) query(cmd *cobra.Command) url.Values {
	query := url.Values{}
	for _, p := range r.parameters() {
		flag := cmd.Flags().Lookup(flagName(p))
		if list, isList := flag.Value.(pflag.SliceValue); isList {
			query[p.Name] = list.GetSlice()
		} else if flag.Changed {
			query.Set(p.Name, flag.Value.String())
		}
	}
	return query
}

// ask calls a route with a command's flags and prints the answer: as CSV or JSON if they say so.
func ask[T any](g *globals, cmd *cobra.Command, r route, body []byte, forPeople func(io.Writer, *T) error) error {
	format := strings.ToLower(r.query(cmd).Get("format"))
	if format == "csv" && g.json {
		return errors.New("choose either --json or --format csv")
	}
	g.json = g.json || format == "json"
	if format == "csv" {
		return r.send(g, cmd, body, func(response *http.Response) error { return copyCSV(cmd.OutOrStdout(), response) })
	}
	answer, err := answerOf[T](g, cmd, r, body)
	if err != nil {
		return err
	}
	return show(g, cmd, answer, forPeople)
}

func answerOf[T any](g *globals, cmd *cobra.Command, r route, body []byte) (*T, error) {
	answer := new(T)
	return answer, r.send(g, cmd, body, func(response *http.Response) error {
		if err := json.NewDecoder(response.Body).Decode(answer); err != nil {
			return fmt.Errorf("%s does not answer like a cost service: %w", response.Request.URL.Host, err)
		}
		return nil
	})
}

func (r route) send(g *globals, cmd *cobra.Command, body []byte, read func(*http.Response) error) error {
	client, _, err := g.client()
	if err != nil {
		return err
	}
	response, err := client.Send(cmd.Context(), r.method, strings.Replace(r.path, "{month}", cmd.Flags().Arg(0), 1), r.query(cmd), body)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if ignored := response.Header.Get(costapi.IgnoredHeader); ignored != "" {
		cmd.PrintErrln("gputoll: warning: the cost service ignored", printable(ignored))
	}
	return read(response)
}

func copyCSV(out io.Writer, response *http.Response) (err error) {
	if !strings.HasPrefix(response.Header.Get("Content-Type"), "text/csv") {
		return errors.New("the cost service did not answer with CSV; is it an earlier release?")
	}
	if isTerminal(out) {
		err = copyPrintable(out, response.Body)
	} else {
		_, err = io.Copy(out, response.Body)
	}
	if err != nil {
		return fmt.Errorf("the CSV is incomplete: %w", err)
	}
	return nil
}

func copyPrintable(out io.Writer, in io.Reader) error {
	lines := bufio.NewScanner(in)
	lines.Buffer(nil, 16<<20)
	for lines.Scan() {
		if _, err := fmt.Fprintln(out, printable(lines.Text())); err != nil {
			return err
		}
	}
	return lines.Err()
}
