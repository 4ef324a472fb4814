//go:build integration

package e2e

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/internal/testutil/servertest"
	"github.com/gputoll/gputoll/internal/testutil/traffictest"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

func TestServersAnswerQueriesAsTheEmbeddedStoreDoes(t *testing.T) {
	t.Parallel()
	embedded, onServers := newTrafficStack(t, ""), newTrafficStack(t, storageKeys(servertest.Start(t).Fresh(t)))
	same := func(route, text string) {
		query, err := url.ParseQuery(text)
		require.NoError(t, err)
		var answers []string
		for _, s := range []*stack{embedded, onServers} {
			body, err := s.client.Do(t.Context(), http.MethodGet, route, query)
			require.NoError(t, err, "%s?%.100s", route, text)
			answers = append(answers, strings.ReplaceAll(string(body), s.langfuse.URL, ""))
		}
		assert.Equal(t, answers[0], answers[1], "%s?%.100s", route, text)
	}
	mostKeys := "key=" + traffictest.SearchKey
	for i := range 199 {
		mostKeys += fmt.Sprintf("&key=%064d", i)
	}
	for _, filter := range []string{
		"month=2026-10", "team=&team=" + url.QueryEscape(traffictest.Formula), "tag=&tag=rag", "replica=pod-1", "pool=embed", "pricing=unpriced", "cause=no_team",
		"cost_centre=", "min_cost=0.001&max_queue=1s", "max_tokens=1e30", mostKeys, mostKeys + "&from=2026-10-14T08:50:01Z&to=2026-10-14T10:44:02Z",
	} {
		same(costapi.UsageRoute, filter)
		same(costapi.UsageRoute, filter+"&percentiles=true&group_by=hour,pool,cost_centre,replica,status,end_user,organization,tag")
		same(costapi.RequestsRoute, filter+"&format=csv")
	}
	for _, sort := range []string{"-duration", "queue", "-first_token", "-cost", "tokens"} {
		page, err := embedded.client.Requests(t.Context(), url.Values{"sort": {sort}, "limit": {"5"}})
		require.NoError(t, err)
		same(costapi.RequestsRoute, "limit=5&sort="+sort)
		same(costapi.RequestsRoute, "limit=5&sort="+sort+"&after="+page.Next)
	}
}
