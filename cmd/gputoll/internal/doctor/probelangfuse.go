package doctor

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/internal/config/langfuseapi"
)

// langfuseInterval stays within the 30 reads a minute of Langfuse Cloud's smallest plan.
const langfuseInterval = 2500 * time.Millisecond

type observation struct {
	ID        string          `json:"id"`
	TotalCost decimal.Decimal `json:"totalCost"`
}

func (d *Doctor) awaitLangfuse(ctx context.Context, call *api.Request) Finding {
	const c = langfuseHop
	p, err := d.projectOf(ctx, call.Team)
	setting := "sampling.baseline"
	if d.Config.Teams[call.Team].Baseline != nil {
		setting = "teams." + call.Team + ".baseline"
	}
	switch {
	case p.Host == "":
		return c.found(Unchecked, "Set langfuse.host, public_key and secret_key.", "No Langfuse is configured.")
	case err != nil:
		return c.found(Unchecked, "Correct langfuse.ca_file.", "The certificate authority cannot be read: %v.", err)
	case baselineOf(d.Config, call.Team) == 0:
		return c.found(Unchecked, "Set "+setting+" above 0.", "The Langfuse hop cannot be checked: with a baseline of 0 no healthy call is kept.")
	case !kept(d.Config, call.Team, call.Session, call.TraceID):
		return c.found(Unchecked, "Raise "+setting+", or use otel in litellm_settings.callbacks.", "The Langfuse hop cannot be checked: the call's ids fall outside the baseline.")
	}

	var got answer
	var rows []observation
	query := url.Values{"traceId": {call.TraceID}, "fields": {"core,usage"}, "limit": {"1000"}}
	arrived := await(ctx, d.Probe.Wait, langfuseInterval, func(ctx context.Context) bool {
		if got, err = p.send(ctx, http.MethodGet, observationsPath+"?"+query.Encode(), nil); err != nil {
			return false
		}
		var page struct {
			Data []observation `json:"data"`
		}
		if got.status != http.StatusOK || json.Unmarshal(got.body, &page) != nil || page.Data == nil {
			err = fmt.Errorf("HTTP %d, and no list of observations", got.status)
			return got.status != http.StatusTooManyRequests && got.status < http.StatusInternalServerError // waiting would not help
		}
		rows = page.Data
		return slices.ContainsFunc(rows, func(o observation) bool { return o.ID == call.SpanID })
	})
	link := d.linkTo(ctx, p, call)
	switch {
	case err != nil:
		return c.found(Unchecked, "Check "+p.key+", or look for the trace: "+link,
			"Langfuse's observations API, which needs Langfuse v4, cannot be read: %v.", err)
	case !arrived:
		return c.found(Problem, "Read gputoll's log for failed exports, see that Langfuse's worker runs and that gputoll runs with this "+setting+", or raise --wait.",
			"The call did not show in the project of %s within %s.", p.key, d.Probe.Wait)
	}
	return d.judgeObservations(call, rows, link)
}

func (d *Doctor) linkTo(ctx context.Context, p project, call *api.Request) string {
	if p.ProjectID == "" {
		var err error
		if p.ProjectID, err = langfuseapi.ProjectID(ctx, d.Config, call.Team); err != nil {
			return call.TraceID + " (no link without " + p.key + ".project_id)"
		}
	}
	return langfuseapi.TraceURL(p.Langfuse, p.ProjectID, call.TraceID)
}

func (d *Doctor) judgeObservations(call *api.Request, rows []observation, link string) Finding {
	const c = langfuseHop
	var total decimal.Decimal
	for _, row := range rows {
		total = total.Add(row.TotalCost)
	}
	rate, convertible := d.Config.Tariff.USDRateAt(call.End)
	if call.Cost == nil || !convertible {
		return c.ok("The trace is in Langfuse, with no cost of gputoll's to compare: %s", link)
	}
	// Langfuse keeps twelve decimals and answers in floats.
	if want := call.Cost.Mul(rate); total.Sub(want).Abs().GreaterThan(decimal.New(1, -10)) {
		return c.found(Warning, "Remove any callback in litellm_settings that reaches Langfuse directly, and restart gputoll if usd_rate or pools changed.",
			"The trace costs %s USD in Langfuse and %s USD in the ledger: %s", total, want, link)
	}
	return c.ok("The trace is in Langfuse and costs %s USD there, as in the ledger: %s", total, link)
}
