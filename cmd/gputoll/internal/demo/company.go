package demo

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/costsvc/store"
	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/standin/loopback"
	"github.com/gputoll/gputoll/internal/standin/traffic"
)

const (
	// These keep two months to what the ledger settles in seconds, and most of it recent. demo.yaml's pools are sized for them.
	load     = 0.08
	doubling = 30 * 24 * time.Hour
	// liveFor is how long calls keep arriving.
	liveFor   = 24 * time.Hour
	liveEvery = 5 * time.Second
	// closer stands in the audit trail.
	closer = "gputoll demo"
)

// company is the simulated traffic, from the first of last month.
type company struct {
	scenario traffic.Scenario
	// slowReplica is the incident that the demo points to.
	slowReplica traffic.Incident
	// unsent are in the order of their ends.
	unsent []*traffic.Call
}

// companyStart is the first of last month, so that there is a whole month to close on any day.
func companyStart(now time.Time) time.Time {
	year, month, _ := now.UTC().Date()
	return time.Date(year, month-1, 1, 0, 0, 0, 0, time.UTC)
}

func newCompany(now time.Time) *company {
	// The last working afternoon that is over has enough calls to tell a cause, whenever the demo runs.
	day := now.UTC().Add(-17 * time.Hour).Truncate(24 * time.Hour)
	for day.Weekday() == time.Saturday || day.Weekday() == time.Sunday {
		day = day.AddDate(0, 0, -1)
	}
	weekBefore := day.AddDate(0, 0, -7)
	c := &company{slowReplica: traffic.Incident{Kind: traffic.SlowReplica, From: day.Add(14 * time.Hour), To: day.Add(17 * time.Hour), Strength: 2}}
	c.scenario = traffic.Scenario{Seed: 1, From: companyStart(now), To: now.Add(liveFor), Load: load, Doubling: doubling, Incidents: []traffic.Incident{
		c.slowReplica,
		{Kind: traffic.ColdCache, From: weekBefore, To: weekBefore.AddDate(0, 0, 1)},
		{Kind: traffic.LoopingAgent, From: now.Add(-25 * time.Minute), To: now.Add(5 * time.Minute), Strength: 0.2},
	}}
	c.unsent = c.scenario.Calls()
	return c
}

// take returns the sightings of the unsent calls that have ended by a time.
func (c *company) take(until time.Time) []*sighting.Sighting {
	n, _ := slices.BinarySearchFunc(c.unsent, until, func(call *traffic.Call, at time.Time) int { return call.End.Compare(at) })
	due := c.unsent[:n]
	c.unsent = slices.Clone(c.unsent[n:])
	return traffic.Sightings(due)
}

// seed writes the past to the ledger before gputoll opens it, with the heartbeats that a collector would have sent in quiet hours.
func (c *company) seed(ctx context.Context, cfg *config.Config, until time.Time) error {
	opened, err := store.Open(ctx, cfg)
	if err != nil {
		return err
	}
	past := ledger.New(opened, slog.New(slog.DiscardHandler), prometheus.NewRegistry())
	// Settled now, it is not read again and again by alerts and fits while it grows.
	return errors.Join(past.Record(ctx, c.take(until)), past.Settle(ctx),
		past.MarkObserved(ctx, ledger.Range{From: c.scenario.From, To: until.Add(recordedFor)}), opened.Close())
}

// sendDue posts the calls that have ended, as a collector would.
func (s *Session) sendDue(ctx context.Context) error {
	batch := sighting.EncodeBatch(s.company.take(time.Now()))
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, s.Client.URL+sighting.Route, bytes.NewReader(batch))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", sighting.ContentType)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusNoContent {
		return fmt.Errorf("the cost service answered the simulated calls with %s", response.Status)
	}
	return nil
}

// Tour names what is worth a look.
type Tour struct {
	// A replica was slow from SlowSince until SlowUntil.
	SlowSince, SlowUntil time.Time
	// LoopingSession is an agent's run that has not ended.
	LoopingSession string
	Closed         statement.Month
}

// Serve brings the company up to date, closes last month and calls ready. It then sends calls as they end, until gputoll stops.
func (s *Session) Serve(ready func(Tour)) error {
	incident := s.company.slowReplica
	tour := Tour{incident.From, incident.To, traffic.LoopingSession, statement.MonthOf(s.company.scenario.From)}
	err := s.sendDue(s.running)
	if err == nil {
		err = s.closeMonth(s.running, tour.Closed)
	}
	if err == nil {
		ready(tour)
	}
	for err == nil {
		select {
		case <-s.running.Done():
			return nil
		case <-time.After(liveEvery):
			err = s.sendDue(s.running)
		}
	}
	if s.running.Err() != nil {
		return nil //nolint:nilerr // an interrupt is how the demo ends
	}
	return err
}

// closeMonth records an invoice, and waits for the measured pool's fits, which a close freezes.
func (s *Session) closeMonth(ctx context.Context, month statement.Month) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	if _, err := s.Client.Bill(ctx, month, traffic.Large.Name, "10512.40", closer); err != nil {
		return err
	}
	err := loopback.Await(ctx, func() error {
		_, err := s.pricedUsage(ctx, traffic.Coder.Name, s.company.scenario.From, time.Now())
		return err
	})
	if err == nil {
		// The reason is used only if something blocks the close.
		_, err = s.Client.Close(ctx, month, closer, "the recording was played as the month ended")
	}
	return err
}
