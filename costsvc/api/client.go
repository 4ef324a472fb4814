package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/gputoll/gputoll/costsvc/export"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/transport/costapi"
	"github.com/gputoll/gputoll/internal/transport/outbound"
)

// Client calls a running cost service.
type Client struct {
	// URL is quoted in errors, so it must hold no credentials.
	URL   string
	Token string
	// HTTP defaults to http.DefaultClient.
	HTTP *http.Client
}

// Rates returns the rates at a time, or now when at is "".
func (c *Client) Rates(ctx context.Context, at string) (*Rates, error) {
	return call[Rates](ctx, c, http.MethodGet, ratesRoute, url.Values{"at": {at}})
}

// Usage returns usage between two times or dates. Either may be "".
func (c *Client) Usage(ctx context.Context, from, to, groupBy string) (*Usage, error) {
	return call[Usage](ctx, c, http.MethodGet, costapi.UsageRoute, url.Values{"from": {from}, "to": {to}, "group_by": {groupBy}})
}

// Find returns the requests that have an id.
func (c *Client) Find(ctx context.Context, id string) (*Requests, error) {
	return call[Requests](ctx, c, http.MethodGet, costapi.RequestsRoute, url.Values{"id": {id}})
}

// Requests returns a page of the requests that pass a filter. docs/api.md lists its parameters.
func (c *Client) Requests(ctx context.Context, filter url.Values) (*Requests, error) {
	return call[Requests](ctx, c, http.MethodGet, costapi.RequestsRoute, filter)
}

// Suggestions returns the rates that would have recovered the cost of the last days.
func (c *Client) Suggestions(ctx context.Context, days int) (*Suggestions, error) {
	return call[Suggestions](ctx, c, http.MethodGet, suggestionsRoute, url.Values{"days": {strconv.Itoa(days)}})
}

// Statement returns a month's statement, or one team's when team is not "".
func (c *Client) Statement(ctx context.Context, month statement.Month, team string) (*statement.Statement, error) {
	return c.StatementRevision(ctx, month, 0, team)
}

// StatementRevision is Statement for the month as one of its closings left it, or as it is now for revision 0.
func (c *Client) StatementRevision(ctx context.Context, month statement.Month, revision int, team string) (*statement.Statement, error) {
	return call[statement.Statement](ctx, c, http.MethodGet, statementsRoute+"/"+month.String(), statementQuery(revision, team, export.JSON))
}

func statementQuery(revision int, team string, format export.Format) url.Values {
	query := url.Values{"team": {team}, "format": {string(format)}}
	if revision != 0 {
		query.Set("revision", strconv.Itoa(revision))
	}
	return query
}

// Export returns a statement as a file.
func (c *Client) Export(ctx context.Context, month statement.Month, team string, format export.Format) ([]byte, error) {
	return c.ExportRevision(ctx, month, 0, team, format)
}

// Close closes a month. With a reason in force, it does so despite blockers.
func (c *Client) Close(ctx context.Context, month statement.Month, by, force string) (*statement.Statement, error) {
	return call[statement.Statement](ctx, c, http.MethodPost, statementsRoute+"/"+month.String()+"/close", url.Values{"by": {by}, "force": {force}})
}

// Bill records a pool's invoice for a month.
func (c *Client) Bill(ctx context.Context, month statement.Month, pool, amount, by string) (*statement.Invoice, error) {
	return call[statement.Invoice](ctx, c, http.MethodPost, statementsRoute+"/"+month.String()+"/bills", url.Values{"pool": {pool}, "amount": {amount}, "by": {by}})
}

// RecordInvoices records all of them or none, and none in a dry run. Doing it again changes nothing.
func (c *Client) RecordInvoices(ctx context.Context, invoices []statement.InvoiceRequest, by string, dryRun bool) (*Receipts, error) {
	body, err := json.Marshal(InvoiceBatch{invoices})
	if err != nil {
		return nil, err
	}
	return callWith[Receipts](ctx, c, http.MethodPost, invoicesRoute, url.Values{"by": {by}, "dry_run": {strconv.FormatBool(dryRun)}}, body)
}

// Withdraw takes invoices or an adjustment out of a month.
func (c *Client) Withdraw(ctx context.Context, month statement.Month, what statement.Withdrawal, by, reason string) (*statement.Event, error) {
	return call[statement.Event](ctx, c, http.MethodPost, statementsRoute+"/"+month.String()+"/withdrawals",
		url.Values{"invoice": {what.Invoice}, "pool": {what.Pool}, "adjustment": {what.Adjustment}, "by": {by}, "reason": {reason}})
}

// Adjust moves a charge.
func (c *Client) Adjust(ctx context.Context, month statement.Month, a statement.Adjustment, by string) (*statement.Event, error) {
	query := url.Values{"id": {a.ID}, "amount": {a.Amount.String()}, "reason": {a.Reason}, "by": {by}}
	for side, party := range map[string]statement.Party{"from": a.From, "to": a.To} {
		query.Set(side+"_team", party.Team)
		query.Set(side+"_cost_centre", party.CostCentre)
		query.Set(side+"_platform", strconv.FormatBool(party.Platform))
	}
	return call[statement.Event](ctx, c, http.MethodPost, statementsRoute+"/"+month.String()+"/adjustments", query)
}

// Reopen reopens a closed month.
func (c *Client) Reopen(ctx context.Context, month statement.Month, by, reason string) (*Reopened, error) {
	return call[Reopened](ctx, c, http.MethodPost, statementsRoute+"/"+month.String()+"/reopen", url.Values{"by": {by}, "reason": {reason}})
}

// ExportRevision is StatementRevision as a file.
func (c *Client) ExportRevision(ctx context.Context, month statement.Month, revision int, team string, format export.Format) ([]byte, error) {
	return c.Do(ctx, http.MethodGet, statementsRoute+"/"+month.String(), statementQuery(revision, team, format))
}

// Audit returns the audit trail of a month, or of all when month is "".
func (c *Client) Audit(ctx context.Context, month string) (*Audit, error) {
	return call[Audit](ctx, c, http.MethodGet, auditRoute, url.Values{"month": {month}})
}

func call[T any](ctx context.Context, c *Client, method, route string, query url.Values) (*T, error) {
	return callWith[T](ctx, c, method, route, query, nil)
}

func callWith[T any](ctx context.Context, c *Client, method, route string, query url.Values, sent []byte) (*T, error) {
	response, err := c.Send(ctx, method, route, query, sent)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return nil, err
	}
	var answer T
	if err := json.Unmarshal(body, &answer); err != nil {
		return nil, fmt.Errorf("%s does not answer like a cost service: %w", c.URL, err)
	}
	return &answer, nil
}

// Do returns the body of a successful answer. A refusal is an *Error.
func (c *Client) Do(ctx context.Context, method, route string, query url.Values) ([]byte, error) {
	response, err := c.Send(ctx, method, route, query, nil)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

// Send is Do for a request with a JSON body, or an answer that is read as it arrives. The caller closes the answer's body.
func (c *Client) Send(ctx context.Context, method, route string, query url.Values, body []byte) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(c.URL, "/")+route+"?"+query.Encode(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	return c.send(request, route, http.StatusOK)
}

func (c *Client) send(request *http.Request, route string, success int) (*http.Response, error) {
	if c.Token != "" {
		request.Header.Set("Authorization", "Bearer "+c.Token)
	}
	response, err := cmp.Or(c.HTTP, http.DefaultClient).Do(request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the cost service; is gputoll running there? %w", err)
	}
	if response.StatusCode == success {
		return response, nil
	}
	defer response.Body.Close()
	const maxRefusalBytes = 1 << 20
	refusal := &Error{Status: response.StatusCode}
	if json.NewDecoder(io.LimitReader(response.Body, maxRefusalBytes)).Decode(refusal) != nil || refusal.Message == "" {
		refusal.Message = fmt.Sprintf("%s%s answered %s", c.URL, route, response.Status)
	}
	refusal.Message = outbound.Redact(refusal.Message, c.Token)
	return nil, refusal
}
