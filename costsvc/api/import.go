package api

import (
	"bytes"
	"context"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

const observedRoute = "/api/v1/observed"

// postObserved marks imported time as observed. An empty range marks nothing, and tells an import whether it may begin.
func (s *Server) postObserved(w http.ResponseWriter, r *http.Request) error {
	within, err := s.requiredRange(r)
	if err != nil {
		return err
	}
	// The ledger sets aside sightings in pruned time, and refuses a question about single requests there.
	start := ledger.Query{Range: ledger.Range{From: within.From, To: within.From}, Detailed: true}
	if err := s.Ledger.Slices(r.Context(), s.Tariff, start, func(ledger.Slice) {}); err != nil {
		return err
	}
	if within = within.Intersect(ledger.Range{From: allTime.From, To: time.Now()}); within.From.Before(within.To) {
		if err := s.Ledger.MarkObserved(r.Context(), within); err != nil {
			return err
		}
	}
	return writeJSON(w, http.StatusOK, struct{}{})
}

// MarkObserved makes statements count a time without requests as idle, and not as unmetered. It needs a token to ingest.
func (c *Client) MarkObserved(ctx context.Context, within ledger.Range) error {
	_, err := c.Do(ctx, http.MethodPost, observedRoute, url.Values{"from": {within.From.Format(time.RFC3339Nano)}, "to": {within.To.Format(time.RFC3339Nano)}})
	return err
}

// SendSightings returns once the sightings are durable. It needs a token to ingest.
func (c *Client) SendSightings(ctx context.Context, sightings []*sighting.Sighting) error {
	batch := sighting.EncodeBatch(sightings)
	if half := len(sightings) / 2; len(batch) > sighting.MaxBatchBytes && half > 0 {
		if err := c.SendSightings(ctx, sightings[:half]); err != nil {
			return err
		}
		return c.SendSightings(ctx, sightings[half:])
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, strings.TrimSuffix(c.URL, "/")+sighting.Route, bytes.NewReader(batch))
	if err != nil {
		return err
	}
	request.Header.Set("Content-Type", sighting.ContentType)
	response, err := c.send(request, sighting.Route, http.StatusNoContent)
	if err != nil {
		return err
	}
	return response.Body.Close()
}
