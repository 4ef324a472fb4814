package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"time"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/gputime"
	"github.com/gputoll/gputoll/internal/model/sampling"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

const baseline = 0.1

// leastJoined is the share of calls without an id that must get their engine span. The rest have a twin with the same tokens.
const leastJoined = 0.8

// totals are one team's or one replica's.
type totals struct {
	Requests, Failed, Input, Cached, Output int64
}

// checkLedger wants each team's totals exact, and each call on the replica that served it.
func (t *traffic) checkLedger(ctx context.Context, ledger *api.Client) error {
	want, withID, noID := make(map[string]totals), make(map[string]int64), make(map[string]int64)
	for _, r := range t.requests {
		sum := want[teamID(r.team())]
		if r.scenario == failed || r.scenario == retried {
			sum.Failed++
		}
		if r.scenario != failed {
			sum = totals{sum.Requests + 1, sum.Failed, sum.Input + int64(r.Input), sum.Cached + int64(r.Cached), sum.Output + int64(r.Output)}
			if r.noID {
				noID[replicaName(r.Replica)]++
			} else {
				withID[replicaName(r.Replica)]++
			}
		}
		want[teamID(r.team())] = sum
	}
	usage, err := ledger.Usage(ctx, "", "", "team")
	if err != nil {
		return err
	}
	for _, row := range usage.Rows {
		if got := (totals{row.Requests, row.FailedAttempts, row.InputTokens, row.CachedInputTokens, row.OutputTokens}); got != want[*row.Team] {
			return fmt.Errorf("the ledger has %+v for team %q, which sent %+v", got, *row.Team, want[*row.Team])
		}
		if row.UnpricedTokens > 0 {
			return fmt.Errorf("team %q has %d tokens without a price: %s", *row.Team, row.UnpricedTokens, row.Cause)
		}
		delete(want, *row.Team)
	}
	if len(want) > 0 {
		return fmt.Errorf("the ledger lacks %d teams", len(want))
	}
	if usage, err = ledger.Usage(ctx, "", "", "replica"); err != nil {
		return err
	}
	served := make(map[string]int64)
	for _, row := range usage.Rows {
		served[**row.Label("replica")] = row.Requests
	}
	var joined, all int64
	for replica, least := range withID {
		if served[replica] < least {
			return fmt.Errorf("the ledger has %d calls on %s, which served %d with an id", served[replica], replica, least)
		}
		joined, all = joined+min(served[replica]-least, noID[replica]), all+noID[replica]
	}
	if float64(joined) < leastJoined*float64(all) {
		return fmt.Errorf("the ledger joined only %d of %d calls without an id", joined, all)
	}
	return nil
}

// checkFit wants the step-time model, which is the costly method.
func checkFit(ctx context.Context, ledger *api.Client) error {
	answer, err := ledger.Do(ctx, http.MethodGet, costapi.FitsRoute, nil)
	if err != nil {
		return err
	}
	var tariff struct{ Pools []pricing.Pool }
	if err := json.Unmarshal(answer, &tariff); err != nil {
		return err
	}
	if len(tariff.Pools) == 0 || len(tariff.Pools[0].Fits) == 0 {
		return errors.New("the pool has no fit")
	}
	if fit := tariff.Pools[0].Fits[0]; fit.Method != gputime.StepTime {
		return fmt.Errorf("the pool is priced by %s: %q", fit.Method, fit.Notes)
	}
	return nil
}

// slowness is above 1 for a request that is past the duration or another of the default limits.
func (r *request) slowness(slow time.Duration) float64 {
	limits := sampling.DefaultPolicy().Slow
	return max(
		(r.wait.Seconds()+r.End-r.Arrival)/slow.Seconds(), (r.FirstToken-r.Arrival)/limits.TimeToFirstToken.Seconds(),
		(r.Scheduled-r.Arrival)/limits.Queue.Seconds(), (r.End-r.FirstToken)/float64(max(1, r.Output-1))/limits.TimePerOutputToken.Seconds())
}

// checkTraces wants exactly the traces that the policy keeps, each whole and with its own engine span.
func (t *traffic) checkTraces(s *sink) error {
	const margin = 0.05 // the gateway's part of a duration
	var noID, joined float64
	for _, r := range t.requests {
		id := r.traceID(gatewayTrace)
		got, spans := s.trace(id), len(t.templates[r.scenario].spans)
		kept := r.scenario == failed || r.scenario == retried || sampling.Position(id[:]) < baseline
		if r.noID && got.spans > 0 {
			if noID++; got.spans == spans {
				joined++
			}
		}
		switch {
		case got.foreign > 0:
			return fmt.Errorf("trace %s has %d spans of other requests", id, got.foreign)
		case got.spans == 0 && !kept && (r.slowness(t.slow) < 1+margin || r.noID):
		case got.spans > 0 && !kept && r.slowness(t.slow) < 1-margin:
			return fmt.Errorf("trace %s of a %s request was kept for no reason", id, r.scenario)
		case got.spans != spans && (!r.noID || got.spans != spans-1):
			return fmt.Errorf("trace %s of a %s request has %d spans of %d", id, r.scenario, got.spans, spans)
		}
	}
	if joined < leastJoined*noID-math.Sqrt(noID) {
		return fmt.Errorf("only %v of %v kept calls without an id have their engine span", joined, noID)
	}
	return nil
}

// checkStockTraces asks for less: the stock sampler hashes in its own way, and joins nothing.
func (t *traffic) checkStockTraces(s *sink) error {
	var healthy, kept float64
	for _, r := range t.requests {
		id := r.traceID(gatewayTrace)
		switch arrived := s.trace(id).spans > 0; {
		case r.scenario != failed && r.scenario != retried:
			if healthy++; arrived {
				kept++
			}
		case !arrived && r.wait == 0:
			return fmt.Errorf("trace %s of a %s request is missing", id, r.scenario)
		}
	}
	if want := baseline * healthy; math.Abs(kept-want) > 5*math.Sqrt(want) {
		return fmt.Errorf("%v of %v healthy traces were kept, which is not a tenth", kept, healthy)
	}
	return nil
}
