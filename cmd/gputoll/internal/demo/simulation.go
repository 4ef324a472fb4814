package demo

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/internal/standin/fleet"
	"github.com/gputoll/gputoll/internal/standin/loopback"
	"github.com/gputoll/gputoll/internal/transport/costapi"
	"github.com/gputoll/gputoll/internal/transport/replay"
)

const (
	// simulated names the pool, its model and its engines in demo.yaml, and begins its teams' names.
	simulated = "simulated"
	// The simulation lasts simulatedFor. It begins simulatedAgo before the company, whose charts it would dwarf, and so its last requests end first.
	// In a much shorter one, the fair shares would mostly be the wait for the longest answer.
	simulatedFor = 30 * time.Minute
	simulatedAgo = 40 * time.Minute
	// measuringPause keeps the demo's questions from taking the processor that the fit needs.
	measuringPause = 500 * time.Millisecond
)

// Simulation is what a measured pool charged for traffic whose true costs are known.
type Simulation struct {
	Requests int         `json:"requests"`
	Teams    []TeamShare `json:"teams"`
	// Misplaced is the share of the charges that is on the wrong team.
	Misplaced float64 `json:"misplaced"`
}

// TeamShare has one team's shares of the whole, from 0 to 1.
type TeamShare struct {
	Team    string  `json:"team"`
	Tokens  float64 `json:"tokens"`
	Charged float64 `json:"charged"`
	Fair    float64 `json:"fair"`
}

func simulatedFleet() fleet.Profile {
	profile := fleet.Mixed70B()
	teams := make(map[string]fleet.Team)
	for name, team := range profile.Teams {
		teams[simulated+"-"+name] = team
	}
	profile.Seconds, profile.Teams = simulatedFor.Seconds(), teams
	return profile
}

// Simulate sends a simulated fleet's spans, and returns once its pool has measured them.
func (s *Session) Simulate(ctx context.Context) (*Simulation, error) {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	profile := simulatedFleet()
	requests := profile.Simulate(1)
	site := fleet.Site{Model: simulated, Service: simulated, Start: companyStart(s.started).Add(-simulatedAgo)}
	if err := (&replay.Sender{URL: s.otlp, HTTP: http.DefaultClient}).Send(ctx, site.Traces(requests)); err != nil {
		return nil, err
	}
	fair := profile.FairSeconds(requests)
	var rows []api.UsageRow
	err := loopback.Await(ctx, func() (err error) {
		rows, err = s.pricedUsage(ctx, simulated, site.Start, companyStart(s.started))
		missing := int64(len(requests))
		for _, row := range rows {
			missing -= row.Requests
		}
		if err == nil && missing != 0 {
			return fmt.Errorf("the ledger lacks %d simulated requests", missing)
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	tokens, charged := make(map[string]float64), make(map[string]float64)
	for _, row := range rows {
		tokens[*row.Team], charged[*row.Team] = float64(row.InputTokens+row.OutputTokens), row.Cost.InexactFloat64()
	}
	result := &Simulation{Requests: len(requests)}
	result.Misplaced, _ = fleet.Compare(charged, fair)
	for team := range fair {
		result.Teams = append(result.Teams, TeamShare{team, shareOf(tokens, team), shareOf(charged, team), shareOf(fair, team)})
	}
	slices.SortFunc(result.Teams, func(a, b TeamShare) int { return cmp.Compare(b.Fair, a.Fair) })
	return result, nil
}

// pricedUsage fails until all of a pool's usage has a price.
func (s *Session) pricedUsage(ctx context.Context, pool string, from, to time.Time) ([]api.UsageRow, error) {
	body, err := s.Client.Do(ctx, http.MethodGet, costapi.UsageRoute, url.Values{"pool": {pool}, "from": {from.UTC().Format(time.RFC3339)}, "to": {to.UTC().Format(time.RFC3339)}})
	var usage api.Usage
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(body, &usage); err != nil {
		return nil, err
	}
	if slices.ContainsFunc(usage.Rows, func(row api.UsageRow) bool { return row.UnpricedTokens > 0 }) {
		time.Sleep(measuringPause)
		return nil, fmt.Errorf("the pool %s is still measuring", pool)
	}
	return usage.Rows, nil
}

func shareOf(amounts map[string]float64, team string) float64 {
	var total float64
	for _, amount := range amounts {
		total += amount
	}
	return amounts[team] / total
}
