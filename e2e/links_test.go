package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/internal/standin/langfusetest"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

// projectID is that of a stack's main project.
var projectID = langfusetest.Project{PublicKey: publicKey}.ID()

func TestLinksOpenTheTraceInEachTeamsProject(t *testing.T) {
	t.Parallel()
	legal := langfusetest.Project{PublicKey: "pk-legal", SecretKey: "sk-legal"}
	s := newStack(t, setup{extra: testPool + "teams: {legal: {langfuse: {public_key: pk-legal, secret_key: sk-legal}}}\n"})
	for i, team := range []string{"search", "legal"} {
		r := newRequest(uint64(i+1), team, time.Second)
		s.send(t, spantest.Traces(r.call, r.engine))
	}
	request := func(n uint64) (r api.Request) {
		await(t, func() error {
			found, err := s.client.Find(t.Context(), spantest.TraceID(n).String())
			if err != nil || len(found.Requests) == 0 {
				return fmt.Errorf("request %d is not in the ledger: %w", n, err)
			}
			r = found.Requests[0]
			return nil
		})
		return r
	}
	open := func(link string) error {
		_, err := (&api.Client{URL: s.langfuse.URL}).Do(t.Context(), http.MethodGet, strings.TrimPrefix(link, s.langfuse.URL), nil)
		return err
	}

	// Langfuse does not know the team's keys yet.
	unknown := request(2)
	assert.Empty(t, unknown.LangfuseURL)
	assert.Contains(t, unknown.LangfuseURLMissing, "HTTP 401")
	assert.Regexp(t, `no link, because .*teams.legal.langfuse.project_id.*kept for: baseline`, s.cli(t, "trace", unknown.TraceID))
	s.langfuse.AddProject(legal)
	await(t, func() error { return unmetUnless(request(2).LangfuseURL != "", "the id was not asked for again") })

	for i, project := range []string{projectID, legal.ID()} {
		r := request(uint64(i + 1))
		require.Equal(t, s.langfuse.URL+"/project/"+project+"/traces/"+r.TraceID, r.LangfuseURL)
		assert.Contains(t, s.cli(t, "trace", r.TraceID), r.LangfuseURL)
		await(t, func() error { return open(r.LangfuseURL) })
		require.Error(t, open("/trace/"+r.TraceID))
	}
	findings, _ := runDoctor(t, "--config", s.configFile)
	assert.Contains(t, findings["langfuse.links"].Summary, "/project/"+legal.ID()+"/traces/")

	s.hangUp(t, "The configuration is reloaded", "sk-legal}", "sk-legal, project_id: mistyped}")
	assert.Contains(t, request(2).LangfuseURL, "/project/mistyped/traces/")
	findings, _ = runDoctor(t, "--config", s.configFile)
	assert.Equal(t, "problem", findings["langfuse.links"].Status)
}

func TestDoctorNoticesAnSDKThatAsksGputollForPrompts(t *testing.T) {
	t.Parallel()
	s := newStack(t, setup{})
	findings, _ := runDoctor(t, "--config", s.configFile)
	assert.Equal(t, "ok", findings["sdk"].Status)

	for _, route := range []string{"GET v2/prompts/greet", "GET v2/prompts/other", "POST scores", "POST media", "GET projects"} {
		method, path, _ := strings.Cut(route, " ")
		request, err := http.NewRequestWithContext(t.Context(), method, "http://"+s.otlpHTTP+"/api/public/"+path, nil)
		require.NoError(t, err)
		request.SetBasicAuth(publicKey, secretKey)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		body, _ := io.ReadAll(response.Body)
		require.NoError(t, response.Body.Close())
		assert.Equal(t, http.StatusNotFound, response.StatusCode)
		assert.Contains(t, string(body), "base URL to Langfuse itself")
	}
	findings, _ = runDoctor(t, "--config", s.configFile)
	assert.Equal(t, "warning", findings["sdk"].Status)
	assert.Contains(t, findings["sdk"].Summary, "media 1, prompts 2, scores 1.")
}
