package e2e

import (
	"archive/zip"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/getkin/kin-openapi/openapi3"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/issuertest"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

// Every text of the other teams has the word rival, and their tokens and the pool's bill have digits of their own.
const (
	rivalTokens = 7_654_321
	poolBill    = "98765.43"
)

var foreign = []string{"rival", fmt.Sprint(rivalTokens), poolBill, spantest.TraceID(2).String()}

// ask returns the status, and the headers and body as text. A workbook is unpacked.
func (s *stack) ask(t *testing.T, token, route string, header ...string) (status int, head, body string) {
	t.Helper()
	method, path, _ := strings.Cut(route, " ")
	request, err := http.NewRequestWithContext(t.Context(), method, s.client.URL+path, nil)
	require.NoError(t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	for pair := range slices.Chunk(header, 2) {
		request.Header.Set(pair[0], pair[1])
	}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	if archive, err := zip.NewReader(bytes.NewReader(data), int64(len(data))); err == nil {
		var parts bytes.Buffer
		for _, file := range archive.File {
			part, err := file.Open()
			require.NoError(t, err)
			_, err = parts.ReadFrom(part)
			require.NoError(t, err)
		}
		data = parts.Bytes()
	}
	return response.StatusCode, fmt.Sprint(response.Header), string(data)
}

func answerTo[T any](t *testing.T, s *stack, token, route string, header ...string) (answer T) {
	t.Helper()
	status, _, body := s.ask(t, token, route, header...)
	require.Equal(t, http.StatusOK, status, "%s: %s", route, body)
	require.NoError(t, json.Unmarshal([]byte(body), &answer))
	return answer
}

// recordRivals stores calls of the team mine, of its rivals, and of a team that leaves our organization for theirs.
func (s *stack) recordRivals(t *testing.T, end time.Time) {
	t.Helper()
	var all []*sighting.Sighting
	call := func(trace uint64, whose, team, alias, model string, tokens int64) *sighting.Sighting {
		n := uint64(end.Unix())*100 + uint64(len(all))
		all = append(all, &sighting.Sighting{
			ID:   sighting.ID{Ref: sighting.Ref{Trace: spantest.TraceID(trace), Span: spantest.SpanID(n)}, Start: end.UnixNano() - 1e9, End: end.UnixNano()},
			Role: attr.RoleCall, Source: sighting.SourceOTel, Model: model, Tokens: sighting.Tokens{Input: tokens, Output: 100_000},
			ResponseID: fmt.Sprint("chatcmpl-", whose, n), CallID: fmt.Sprint("call-", whose, n), LiteLLMTraceID: "one-session",
			Caller: sighting.Caller{
				Organization: whose + "-org", Team: team, TeamAlias: alias, Key: whose + "-key", KeyAlias: whose + "-prod", KeyOwner: whose + "@example.com",
				EndUser: whose + "-customer", Session: whose + "-session", Tags: []string{"prod", whose + "-tag"},
			},
		})
		return all[len(all)-1]
	}
	for i, whose := range []string{"mine", "rival"} {
		trace, tokens := uint64(i+1), []int64{1_000_000, rivalTokens}[i]
		call(trace, whose, whose, whose+"-alias", "acme/"+whose, tokens)
		call(trace, whose, whose, whose+"-alias", whose+"-unpriced", tokens)
		provider := call(trace, whose, whose, whose+"-alias", "gpt-"+whose, tokens)
		provider.Provider, provider.GatewayCost = "openai", sighting.NanoUSDOf(3)
		call(3, whose, "mover", "", "acme/"+whose, tokens)
		call(3, whose, "mover", "", whose+"-unpriced", tokens)
	}
	call(1, "rival", "rival-renamed", "mine", "m", rivalTokens) // in our trace, and under our id as its alias
	call(4, "rival", "", "", "m", rivalTokens)
	// Our key was renamed, and then handed to the others, who named it again.
	all[0].Caller.KeyAlias, all[len(all)-2].Caller.Key = "mine-old", "mine-key"
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, s.client.URL+sighting.Route, bytes.NewReader(sighting.EncodeBatch(all)))
	require.NoError(t, err)
	request.Header = http.Header{"Authorization": {"Bearer ingest"}, "Content-Type": {sighting.ContentType}}
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	require.NoError(t, response.Body.Close())
	require.Equal(t, http.StatusNoContent, response.StatusCode)
}

// walk returns requests for an operation: each value of each parameter, in each format, for each value in its path.
func walk(t *testing.T, route string, operation *openapi3.Operation, values map[string][]string) (requests []string) {
	t.Helper()
	paths, queries, formats := []string{route}, []url.Values{{}}, []string{""}
	for _, reference := range operation.Parameters {
		parameter := reference.Value
		choices := slices.Clone(values[parameter.Name])
		for _, choice := range parameter.Schema.Value.Enum {
			choices = append(choices, fmt.Sprint(choice))
		}
		switch {
		case parameter.In == openapi3.ParameterInPath:
			require.NotEmpty(t, choices, "give the test values for {%s} in %s", parameter.Name, route)
			var filled []string
			for _, path := range paths {
				for _, choice := range choices {
					filled = append(filled, strings.Replace(path, "{"+parameter.Name+"}", choice, 1))
				}
			}
			paths = filled
		case parameter.Name == "format":
			formats = choices
		default:
			if len(choices) == 0 && parameter.Schema.Value.Type.Is(openapi3.TypeArray) {
				choices = []string{""} // a filter for those who have none
			} else if len(choices) == 0 {
				choices = []string{"1"}
			}
			for _, choice := range choices {
				queries = append(queries, url.Values{parameter.Name: {choice}})
			}
		}
	}
	for _, path := range paths {
		for _, query := range queries {
			for _, format := range formats {
				if format != "" {
					query.Set("format", format)
				}
				requests = append(requests, path+"?"+query.Encode())
			}
		}
	}
	return requests
}

func TestATeamFindsNothingOfAnotherOnAnyRoute(t *testing.T) {
	t.Parallel()
	issuer := issuertest.Start(t)
	s := newStack(t, setup{token: "close", extra: testPool + `
request_retention: 0s
idle: spread
external: charge
cost_centres: {file: ` + writeFile(t, "centres.csv", "Team,Cost centre\nmine,mine-centre\nrival,rival-centre\nmover,4711\n") + `}
teams: {mine: {budget: 0.01}, rival: {budget: 0.01}}
alerts: {interval: 100ms, for: 0s}
auth:
  ingest: ingest
  close: close
  teams: [{token: of-team, teams: [mine]}]
  organizations: [{token: of-organization, organizations: [mine-org]}]
  oidc: {issuer: "` + issuer.URL + `", audience: gputoll, groups: {leads: {teams: [mine]}}}`})
	october, now := time.Date(2026, 10, 14, 9, 0, 0, 0, time.UTC), time.Now().Truncate(time.Second)
	s.recordRivals(t, october)
	s.recordRivals(t, now)
	for _, change := range []string{
		"bills?pool=main&amount=" + poolBill, "close?force=rival+is+late", "reopen?reason=rival+complains",
		"adjustments?amount=5&from_team=mine&to_team=rival&reason=rival+used+our+key",
		"adjustments?amount=6&from_team=mine&to_cost_centre=4712&reason=our+new+project",
		"close?force=rival+is+late", "adjustments?amount=7&from_team=rival&to_team=mine&reason=not+rival+after+all",
	} {
		answerTo[struct{}](t, s, "close", "POST /api/v1/statements/2026-10/"+change)
	}
	s.recordRivals(t, october.Add(time.Hour)) // corrections in November
	s.service.stop(t)                         // budgets are checked at the start, and then once a minute
	s.startService(t)
	awaitLine(t, func() string { _, _, body := s.ask(t, "close", "GET /api/v1/alerts"); return body }, "Team rival has spent")

	document, err := openapi3.NewLoader().LoadFromFile("../docs/openapi.json")
	require.NoError(t, err)
	values := map[string][]string{
		"month": {"2026-10", "2026-11", now.UTC().Format("2006-01")}, "name": {"main.js", "TeamBudget"}, "percentiles": {"true"},
		"team": {"mine", "mine-alias", "mover", "rival", "rival-alias", "nobody", ""}, "organization": {"rival-org", ""}, "tag": {"prod", "rival-tag"},
		"id": {"one-session"}, "revision": {"1", "2", "3"},
	}
	for _, group := range document.Components.Schemas["Usage"].Value.Properties["group_by"].Value.Items.Value.Enum {
		values["group_by"] = append(values["group_by"], fmt.Sprint(group))
	}
	for _, request := range answerTo[api.Requests](t, s, "close", "GET /api/v1/requests?to=2026-10-14T09:30:00Z").Requests {
		values["id"] = append(values["id"], request.TraceID, request.ResponseID, request.CallID)
	}
	values["id"] = slices.Compact(slices.Sorted(slices.Values(values["id"])))

	tokens := []string{"of-team", "of-organization"}
	for path, item := range document.Paths.Map() {
		for method, operation := range item.Operations() {
			route, rule := method+" "+path, operation.Extensions["x-scoped-access"]
			require.Contains(t, []any{"shared", "filtered", "refused"}, rule, "%s needs a rule for scopes in costsvc/api/operations.go", route)
			if rule == "refused" {
				for _, token := range tokens {
					status, _, _ := s.ask(t, token, wildcard.ReplaceAllString(route, "2026-10"))
					assert.Equal(t, http.StatusForbidden, status, route)
				}
				continue
			}
			require.Equal(t, http.MethodGet, method, "a team may change nothing")
			var answered, sawOwn, othersAreThere bool
			for _, request := range walk(t, route, operation, values) {
				for _, token := range tokens {
					status, head, body := s.ask(t, token, request)
					require.Less(t, status, http.StatusInternalServerError, "%s: %s", request, body)
					answered, sawOwn = answered || status == http.StatusOK, sawOwn || strings.Contains(body, "mine")
					// The team that moved is the other's only in the eyes of our organization.
					for _, word := range append(slices.Clone(foreign), map[string][]string{"of-team": {"mover"}}[token]...) {
						require.NotContains(t, head+body, word, "%s with the token %s", request, token)
					}
				}
				if !othersAreThere {
					status, _, body := s.ask(t, "close", request)
					othersAreThere = status == http.StatusOK && strings.Contains(body, "rival")
				}
			}
			assert.True(t, answered, "no request to %s was answered, so the test needs values for it", route)
			assert.Equal(t, othersAreThere, sawOwn && rule == "filtered", "%s shows teams if and only if it shows the caller's own", route)
		}
	}

	person := issuer.Token(t, issuertest.Claims{"groups": []string{"leads"}})
	for _, month := range values["month"][:2] {
		route := "GET /api/v1/statements/" + month
		want := answerTo[statement.Statement](t, s, "close", route+"?team=mine")
		for _, token := range []string{"of-team", person} {
			got := answerTo[statement.Statement](t, s, token, route)
			require.NotZero(t, got.Total)
			assert.Equal(t, want.Teams, got.Teams, month)
			assert.Empty(t, got.Pools)
		}
		organizations := answerTo[statement.Statement](t, s, "close", route).Organizations
		own := answerTo[statement.Statement](t, s, "of-organization", route)
		require.Len(t, own.Organizations, 1, month)
		assert.Contains(t, organizations, own.Organizations[0], month)
	}
	_, _, lines := s.ask(t, "of-team", "GET /api/v1/statements/2026-10")
	assert.Contains(t, lines, "our new project", "an adjustment within the team keeps its reason")
	assert.Len(t, answerTo[statement.Statement](t, s, "of-organization", "GET /api/v1/statements/2026-10").Unpriced, 2, "ours, and the mover's while it was ours")
	for token, want := range map[string]map[string]int64{"of-team": {"mine": 9}, person: {"mine": 9}, "of-organization": {"mine": 9, "mover": 6}} {
		got := make(map[string]int64)
		for _, row := range answerTo[api.Usage](t, s, token, "GET /api/v1/usage").Rows {
			got[*row.Team] = row.Requests
		}
		assert.Equal(t, want, got)
	}
}

func TestOnlyAVerifiedControllerOnOurOwnPageClosesAMonth(t *testing.T) {
	t.Parallel()
	issuer := issuertest.Start(t)
	s := newStack(t, setup{extra: testPool + `auth: {oidc: {issuer: "` + issuer.URL + `", audience: gputoll, groups: {finance: {role: close}, ops: {role: read}}}}`})
	of := func(group string) string {
		return issuer.Token(t, issuertest.Claims{"email": "ann@example.com", "groups": []string{group}})
	}
	const route = "POST /api/v1/statements/2026-10/close?force=test&by=bob"
	for _, refused := range []struct {
		token  string
		header []string
		status int
		cause  string
	}{
		{"", []string{"X-Forwarded-Email", "ann@example.com", "X-Forwarded-Groups", "finance"}, http.StatusUnauthorized, "needs a token"},
		{of("ops"), nil, http.StatusForbidden, "the role close"},
		{of("guests"), nil, http.StatusForbidden, "none of your groups"},
		{of("finance"), []string{"Sec-Fetch-Site", "cross-site"}, http.StatusForbidden, "another origin"},
		{of("finance"), []string{"Sec-Fetch-Site", "same-site"}, http.StatusForbidden, "another origin"},
		{of("finance"), []string{"Origin", "https://elsewhere.example"}, http.StatusForbidden, "another origin"},
	} {
		status, _, body := s.ask(t, refused.token, route, refused.header...)
		assert.Equal(t, refused.status, status, body)
		assert.Contains(t, body, refused.cause)
	}
	assert.Equal(t, statement.Open, answerTo[statement.Statement](t, s, of("ops"), "GET /api/v1/statements/2026-10").Status)

	closed := answerTo[statement.Statement](t, s, "", route, "Sec-Fetch-Site", "same-origin", "X-Forwarded-Access-Token", of("finance"))
	assert.Equal(t, "ann@example.com", closed.Closing.By)
	events := answerTo[api.Audit](t, s, of("ops"), "GET /api/v1/audit").Events
	require.Len(t, events, 1)
	assert.Equal(t, "ann@example.com", events[0].By)
	assert.True(t, events[0].Verified)
}

func TestAReloadGrantsAndRevokesAccessButNeverOpensTheAPI(t *testing.T) {
	t.Parallel()
	const before, after = "auth: {read: demoted, teams: [{token: revoked, teams: a}]}", "auth: {teams: [{token: demoted, teams: b}]}"
	s := newStack(t, setup{extra: testPool + before})
	const me = "GET " + costapi.CallerRoute
	assert.Equal(t, []string{"a"}, answerTo[costapi.Caller](t, s, "revoked", me).Teams)
	assert.False(t, answerTo[costapi.Caller](t, s, "demoted", me).Scoped)

	s.hangUp(t, "is reloaded", before, after)
	assert.Equal(t, http.StatusUnauthorized, statusOf(t, me, s.client.URL, "Bearer revoked"))
	assert.Equal(t, []string{"b"}, answerTo[costapi.Caller](t, s, "demoted", me).Teams)

	s.hangUp(t, "is reloaded", after, "")
	assert.Equal(t, http.StatusUnauthorized, statusOf(t, me, s.client.URL, "Bearer demoted"))
}
