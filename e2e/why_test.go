package e2e

import (
	"bytes"
	"encoding/csv"
	"encoding/json"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/standin/traffic"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

func TestWhyLeadsFromAVictimToTheRequestsOfTheCulprit(t *testing.T) {
	t.Parallel()
	s := newStack(t, setup{token: "all", extra: traffic.Pools + `
request_retention: 0s
auth: {ingest: all2, read: all, teams: [{token: support, teams: [` + traffic.Support + `]}]}`})
	since := time.Date(2026, 3, 3, 14, 0, 0, 0, time.UTC)
	until := since.Add(20 * time.Minute)
	scenario := traffic.Scenario{Seed: 1, From: since.Add(-30 * time.Minute), To: until, Incidents: []traffic.Incident{{Kind: traffic.LongPrompts, From: since, To: until}}}
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.client.URL+sighting.Route, bytes.NewReader(sighting.EncodeBatch(scenario.Sightings())))
	require.NoError(t, err)
	request.Header = http.Header{"Authorization": {"Bearer all2"}, "Content-Type": {sighting.ContentType}}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())

	why := []string{"why", "--since", "2026-03-03 14:00", "--until", "14:20", "--team", traffic.Support}
	text := s.cli(t, why...)
	t.Log(text)
	first := regexp.MustCompile(`(?m)^1\. (.*)\n +gputoll (.*)`).FindStringSubmatch(text)
	require.NotNil(t, first, text)
	assert.Contains(t, first[1], `team "Document intake"`)
	var page api.Requests
	require.NoError(t, json.Unmarshal([]byte(s.cli(t, append(strings.Fields(first[2]), "--json")...)), &page))
	require.NotEmpty(t, page.Requests)
	for _, r := range page.Requests {
		require.Equal(t, traffic.Documents, r.Team)
	}

	var answer costapi.Why
	require.NoError(t, json.Unmarshal([]byte(s.cli(t, append(why, "--json")...)), &answer))
	assert.Equal(t, first[1], answer.Summary)
	rows, err := csv.NewReader(strings.NewReader(s.cli(t, append(why, "--format", "csv")...))).ReadAll()
	require.NoError(t, err)
	assert.Contains(t, rows[1], first[1])

	status, _, own := s.ask(t, "support", "GET /api/v1/why?since=2026-03-03T14:00:00Z&until=14:20")
	require.Equal(t, http.StatusOK, status)
	assert.Contains(t, own, "your own load did not grow")
	assert.NotContains(t, strings.ToLower(own), "document")

	status, _, refusal := s.ask(t, "all", "GET /api/v1/why?since=lunch")
	assert.Equal(t, http.StatusBadRequest, status)
	assert.Contains(t, refusal, "such as 14:00")
}
