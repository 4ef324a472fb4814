package api

import (
	"encoding/json"
	"errors"
	"net/http"
	"reflect"

	"github.com/gputoll/gputoll/costsvc/internal/openapi"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

const (
	invoicesRoute    = "/api/v1/invoices"
	auditRoute       = "/api/v1/audit"
	maxInvoicesBytes = 1 << 20
)

var reasonParameter = costapi.Parameter{Name: "reason", Required: true, Description: "why, for the audit trail"}

var bookOperations = []openapi.Operation{
	{
		Route: "POST " + invoicesRoute, ID: "recordInvoices", Token: string(scopeClose), Scoped: openapi.Refused, Summary: "Record invoices: all of them or none",
		Parameters: []costapi.Parameter{{Name: "dry_run", Kind: costapi.Boolean, Description: "answer, and record nothing"}, byParameter},
		Body:       reflect.TypeFor[InvoiceBatch](), Answer: reflect.TypeFor[Receipts](),
	},
	{
		Route: "POST " + statementsRoute + "/{month}/withdrawals", ID: "withdraw", Token: string(scopeClose), Scoped: openapi.Refused, Summary: "Withdraw an invoice or an adjustment",
		Parameters: []costapi.Parameter{
			{Name: "invoice", Description: "the invoice's id"},
			{Name: "pool", Description: "the pool whose invoices, or whose part of the invoice, to withdraw"},
			{Name: "adjustment", Description: "the adjustment's id"},
			reasonParameter, byParameter,
		},
		Answer: reflect.TypeFor[statement.Event](),
	},
	{
		Route: "POST " + statementsRoute + "/{month}/adjustments", ID: "adjust", Token: string(scopeClose), Scoped: openapi.Refused, Summary: "Move a charge to another team or cost centre",
		Parameters: []costapi.Parameter{
			{Name: "amount", Required: true, Description: "an amount such as 120.00"},
			{Name: "from_team", Description: "the team that pays less, by its id or alias"},
			{Name: "from_cost_centre", Description: "the cost centre that pays less (default: the team's)"},
			{Name: "from_platform", Kind: costapi.Boolean, Description: "the platform pays less"},
			{Name: "to_team", Description: "the team that pays more (default beside to_cost_centre: from_team)"},
			{Name: "to_cost_centre", Description: "the cost centre that pays more (default: the team's)"},
			{Name: "to_platform", Kind: costapi.Boolean, Description: "the platform pays more"},
			{Name: "id", Description: "a name of your own, which makes the call safe to repeat"},
			reasonParameter, byParameter,
		},
		Answer: reflect.TypeFor[statement.Event](),
	},
	{
		Route: "POST " + statementsRoute + "/{month}/reopen", ID: "reopenMonth", Token: string(scopeClose), Scoped: openapi.Refused, Summary: "Reopen a closed month, and keep its revision",
		Parameters: []costapi.Parameter{reasonParameter, byParameter}, Answer: reflect.TypeFor[Reopened](),
	},
	{
		Route: "GET " + auditRoute, ID: "getAudit", Token: string(scopeRead), Scoped: openapi.Refused, Summary: "Every close, reopening, invoice, withdrawal and adjustment, oldest first",
		Parameters: []costapi.Parameter{{Name: "month", Description: "only this month's, such as 2026-10"}}, Answer: reflect.TypeFor[Audit](),
	},
}

// InvoiceBatch is the body of /api/v1/invoices.
type InvoiceBatch struct {
	Invoices []statement.InvoiceRequest `json:"invoices"`
}

// Receipts is the answer of /api/v1/invoices, in the order of the invoices.
type Receipts struct {
	DryRun   bool                `json:"dry_run"`
	Receipts []statement.Receipt `json:"receipts"`
}

// Reopened is the answer to a reopening.
type Reopened struct {
	statement.Event
	Status statement.Status `json:"status"`
}

// Audit is the answer of /api/v1/audit.
type Audit struct {
	Events []statement.Event `json:"events"`
}

// refuseUnread keeps a misspelt parameter, such as that of a dry run, from changing the books in a way that was not meant.
func refuseUnread(w http.ResponseWriter, r *http.Request) error {
	if names := ignore(w, r, Parameters(r.Pattern)); len(names) > 0 {
		return badRequest("the parameter %q is unknown, cannot be decoded or has two values; nothing is recorded", names[0])
	}
	return nil
}

func (s *Server) postInvoices(w http.ResponseWriter, r *http.Request) error {
	dryRun, err := boolParam(r, "dry_run")
	if err := errors.Join(err, refuseUnread(w, r)); err != nil {
		return err
	}
	const form = `send {"invoices": [{"month", "pools": [{"pool", "amount"}]}]} as the body, with figures as strings`
	var batch InvoiceBatch
	decoder := json.NewDecoder(http.MaxBytesReader(w, r.Body, maxInvoicesBytes))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&batch); err != nil {
		return badRequest("%s: %v", form, err)
	}
	if decoder.More() {
		return badRequest("%s, and nothing after it", form)
	}
	receipts, err := s.Books.RecordInvoices(r.Context(), batch.Invoices, actor(r), dryRun)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, Receipts{dryRun, receipts})
}

func (s *Server) postWithdrawal(w http.ResponseWriter, r *http.Request) error {
	month, err := monthParam(r.PathValue("month"))
	if err := errors.Join(err, refuseUnread(w, r)); err != nil {
		return err
	}
	query := r.URL.Query()
	what := statement.Withdrawal{Invoice: query.Get("invoice"), Pool: query.Get("pool"), Adjustment: query.Get("adjustment")}
	event, err := s.Books.Withdraw(r.Context(), month, what, actor(r), query.Get("reason"))
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, event)
}

func partyParams(r *http.Request, side string) (party statement.Party, err error) {
	party.Team, party.CostCentre = r.URL.Query().Get(side+"_team"), r.URL.Query().Get(side+"_cost_centre")
	party.Platform, err = boolParam(r, side+"_platform")
	return party, err
}

func (s *Server) postAdjustment(w http.ResponseWriter, r *http.Request) error {
	month, err := monthParam(r.PathValue("month"))
	from, fromErr := partyParams(r, "from")
	to, toErr := partyParams(r, "to")
	if err := errors.Join(err, fromErr, toErr, refuseUnread(w, r)); err != nil {
		return err
	}
	query := r.URL.Query()
	amount, err := statement.ParseMoney(query.Get("amount"))
	if err != nil {
		return badRequest("%v", err)
	}
	event, err := s.Books.Adjust(r.Context(), month, statement.Adjustment{ID: query.Get("id"), Amount: amount, From: from, To: to, Reason: query.Get("reason")}, actor(r))
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, event)
}

func (s *Server) reopenMonth(w http.ResponseWriter, r *http.Request) error {
	month, err := monthParam(r.PathValue("month"))
	if err != nil {
		return err
	}
	event, err := s.Books.Reopen(r.Context(), month, actor(r), r.URL.Query().Get("reason"))
	if errors.Is(err, statement.ErrNotClosed) {
		return &Error{Status: http.StatusConflict, Message: err.Error()}
	} else if err != nil {
		return err
	}
	s.Logger.Info("A month is reopened", "month", month, "by", event.By, "revision", event.Revision)
	return writeJSON(w, http.StatusOK, Reopened{*event, statement.Open})
}

func (s *Server) getAudit(w http.ResponseWriter, r *http.Request) (err error) {
	first, last := statement.MonthOf(allTime.From), statement.MonthOf(allTime.To)
	if text := r.URL.Query().Get("month"); text != "" {
		if first, err = monthParam(text); err != nil {
			return err
		}
		last = first
	}
	events, err := s.Books.Audit(r.Context(), first, last)
	if err != nil {
		return err
	}
	return writeJSON(w, http.StatusOK, Audit{events})
}
