package api_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/testutil/traffictest"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

func TestUsageAddsUpTheRequestsThatTheSameFiltersList(t *testing.T) {
	r := newRig(t)
	const search = "fast slow hit embedding embedding-with-output"
	for query, want := range map[string]string{
		"team=search": search, "team=Search": search, "organization=acme": search, "cost_centre=4711": search, "user=ann@example.com": search,
		"key=" + traffictest.SearchKey: search, "key=" + traffictest.SearchKey[:costapi.ShortKey]: search, "key=search-prod": search, "key=88dc": "",
		"team=": "direct teamless", "team=support&team=": "failed missing external dearer direct teamless",
		"team=" + url.QueryEscape(traffictest.Formula): "unpriced", "team=nobody": "",
		"end_user=alice@example.com": "fast slow", "session=s1&session=s2": "fast slow dearer", "tag=prod&tag=rag": "fast slow", "tag=&model=m&team=search": "hit",
		"engine=vllm-a": "fast slow dearer direct", "replica=pod-1": "slow direct", "status=failed&status=cache_hit": "hit failed",
		"pool=embed": "embedding embedding-with-output", "pricing=unpriced": "unpriced embedding-with-output", "pricing=external": "external",
		"cause=no_team": "teamless", "cause=no_gateway_call": "direct",
		"month=2026-11": "teamless", "month=2026-10&from=2026-10-15": "dearer direct", "from=2026-10-15&to=2026-10-16": "dearer direct",
		"from=2300-01-01T00:00:00Z&to=9999-01-01T00:00:00Z": "", "from=1000-01-01T00:00:00Z&to=1001-01-01T00:00:00Z": "",
		"min_duration=6s": "slow dearer", "min_duration=6.0000000001": "slow", "max_duration=500ms": "hit", "min_duration=3&max_duration=4": "missing external",
		"max_queue=1s": "fast dearer", "min_first_token=0.2": "slow dearer", "min_tokens=2001": "slow embedding-with-output", "max_tokens=0": "hit",
		"min_cost=0.0012": "slow dearer direct teamless", "max_cost=2e-4": "hit embedding", "min_cost=1e30": "", "max_queue=1e30": "fast slow dearer",
	} {
		page := r.requests(t, query)
		assert.Equal(t, want, names(page), query)
		var listed, summed int64
		for _, request := range page.Requests {
			listed += request.InputTokens + request.OutputTokens
		}
		usage := r.usage(t, query)
		for _, row := range usage.Rows {
			summed += row.InputTokens + row.OutputTokens
		}
		assert.Equal(t, listed, summed, query)
		assert.Empty(t, usage.IgnoredParameters, query)
	}
}

func TestAFilterFindsAValueThatWasClipped(t *testing.T) {
	r := newRig(t)
	long := strings.Repeat("x", 2*sighting.MaxText)
	call := ledgertest.Call("a", ledgertest.At(t, "2026-10-20T00:00:00Z"))
	call.Caller.Session = sighting.Clip(long)
	require.NoError(t, r.ledger.Record(t.Context(), []*sighting.Sighting{call}))
	assert.Len(t, r.requests(t, "session="+long).Requests, 1)
}

func TestBadValuesAreRefusedByName(t *testing.T) {
	r := newRig(t)
	shared := map[string]string{
		"status=faild": `\"faild\" is not one of [ok failed cache_hit]`, "pricing=free": "pricing", "cause=x": "cause", "month=october": "october", "format=xml": "format",
		"min_duration=-1s": "min_duration", "max_queue=soon": "max_queue", "min_cost=2s": "min_cost", "min_cost=1e999999999": "min_cost", "max_tokens=NaN": "max_tokens",
		"min_duration=9999999999h": "min_duration", "from=2026-10-02&to=2026-10-01": "to must not", strings.Repeat("team=a&", 201): "at most 200",
	}
	refusals := map[string]string{
		"usage?group_by=colour": "colour", "usage?group_by=pricing": "pricing", "usage?percentiles=maybe": "percentiles",
		"requests?sort=size": "size", "requests?sort=--cost": "--cost", "requests?limit=10001": "limit", "requests?after=!": "after", "requests?month=": "month",
		"requests?teem=a": "teem", "requests?team=a;b": "team", "requests?id=": "id",
	}
	for query, want := range shared {
		refusals["usage?"+query], refusals["requests?"+query] = want, want
	}
	for path, want := range refusals {
		a := r.send(t, "GET "+path, "")
		assert.Equal(t, http.StatusBadRequest, a.status, path)
		assert.Contains(t, a.body, want, path)
	}
}

func TestParametersWithoutEffectAreNamed(t *testing.T) {
	r := newRig(t)
	id := "requests?id=" + traffictest.TraceID("fast")
	for path, want := range map[string][]string{
		"usage?month=":                          nil,
		"usage?_=1&sort=cost&_=2":               {"_", "sort"},
		"usage?team=%zz":                        {"team"},
		"usage?group_by=team&group_by=model":    {"group_by"},
		"requests?limit=1&limit=2":              {"limit"},
		id + "&team=support&month=2026-11&x=1&": {"month", "team", "x"},
	} {
		a := r.send(t, "GET "+path, "")
		assert.Equal(t, want, decode[api.Usage](t, a).IgnoredParameters, path)
		assert.Equal(t, want != nil, strings.Contains(a.body, "ignored_parameters"), path)
		assert.Equal(t, strings.Join(want, ", "), a.header.Get(costapi.IgnoredHeader), path)
	}
	for _, path := range []string{"usage?format=csv", id + "&format=csv", "rates?at=", "statements/2026-10?format=csv"} {
		a := r.send(t, "GET "+path+"&a%0D%0Ab,c=1", "")
		assert.Equal(t, http.StatusOK, a.status, path)
		assert.Equal(t, "a%0D%0Ab%2Cc", a.header.Get(costapi.IgnoredHeader), path)
	}
}

func TestEveryGroupLabelsItsRows(t *testing.T) {
	r := newRig(t)
	known := map[string]string{
		"organization": "acme", "end_user": "alice@example.com", "cost_centre": "4711", "engine": "vllm-a", "replica": "pod-1",
		"status": "ok", "hour": "2026-10-14T09:00:00Z", "day": "2026-10-14", "pool": "main",
	}
	for _, group := range requestlog.GroupNames() {
		query := "min_duration=30s&group_by=" + group
		a := r.send(t, "GET usage?"+query, "")
		usage := decode[api.Usage](t, a)
		require.Len(t, usage.Rows, 1, group)
		label := *usage.Rows[0].Label(ledger.Group(group))
		require.NotNil(t, label, group)
		if want, is := known[group]; is {
			assert.Equal(t, want, *label)
		}
		assert.Contains(t, a.body, fmt.Sprintf("%q:%q", group, *label))
		records := r.csv(t, "usage?"+query)
		assert.Equal(t, []string{group, *label}, []string{records[0][0], records[1][0]})
		again, err := json.Marshal(usage)
		require.NoError(t, err)
		assert.Equal(t, a.body, string(again)+"\n", "a client passes on what it was given")
	}
	assert.Contains(t, r.send(t, "GET usage?group_by=organization&team=support", "").body, `"organization":""`)
}

func TestARequestHasItsDimensionsOnlyWhereItHasAny(t *testing.T) {
	r := newRig(t)
	assert.Equal(t, map[string]string{"organization": "acme", "replica": "pod-1"}, r.requests(t, "min_duration=30s").Requests[0].Labels)
	assert.Equal(t, `{"currency":"EUR","requests":[{"trace_id":"`+traffictest.TraceID("teamless")+`","span_id":"000000000000000c","response_id":"chatcmpl-12x",`+
		`"start":"2026-11-02T08:59:59Z","end":"2026-11-02T09:00:00Z","status":"ok","retried":false,"team":"","model":"m","engine":"","pool":"main",`+
		`"duration_seconds":1,"queue_seconds":null,"time_to_first_token_seconds":null,"prefill_seconds":null,"decode_seconds":null,"usage":"gateway",`+
		`"input_tokens":1000,"cached_input_tokens":0,"output_tokens":500,"reasoning_tokens":0,"pricing":"priced","cost":"0.0012","gateway_cost_usd":null}]}`+"\n",
		r.send(t, "GET requests?month=2026-11", "").body)
}

func TestPercentilesAreNullWhereNoRequestReportedOne(t *testing.T) {
	r := newRig(t)
	rows := r.usage(t, "group_by=engine&percentiles=true").Rows
	require.Len(t, rows, 2)
	assert.Equal(t, &costapi.Percentiles{DurationP50: new(1.0), DurationP95: new(4.0), DurationP99: new(4.0)}, rows[0].Percentiles)
	assert.Equal(t, &costapi.Percentiles{
		DurationP50: new(1.0), DurationP95: new(30.0), DurationP99: new(30.0), QueueP50: new(0.02), QueueP95: new(4.0), QueueP99: new(4.0),
		FirstTokenP50: new(0.2), FirstTokenP95: new(5.0), FirstTokenP99: new(5.0),
	}, rows[1].Percentiles)
	assert.Contains(t, r.send(t, "GET usage?percentiles=true", "").body, `"queue_p95_seconds":null`)
	assert.NotContains(t, r.send(t, "GET usage", "").body, "p95")
}

func TestPagesFollowEverySort(t *testing.T) {
	r := newRig(t)
	for sort, beginning := range map[string]string{
		"": "fast slow hit", "duration": "hit fast unpriced", "-duration": "slow dearer external", "queue": "fast dearer slow hit", "-queue": "slow dearer fast hit",
		"first_token": "fast dearer slow", "-first_token": "slow dearer fast", "tokens": "hit fast external", "-tokens": "slow embedding-with-output embedding",
		"cost": "hit embedding fast dearer direct teamless slow failed", "-cost": "slow dearer direct teamless fast embedding hit failed",
	} {
		whole := r.requests(t, "sort="+sort)
		assert.Regexp(t, "^"+beginning+" ", names(whole), sort)
		require.Len(t, whole.Requests, len(traffictest.Names))
		for _, size := range []int{1, 4, 5} {
			var paged api.Requests
			for more := true; more; more = paged.Next != "" {
				page := r.requests(t, fmt.Sprintf("sort=%s&limit=%d&after=%s", sort, size, paged.Next))
				require.NotEmpty(t, page.Requests)
				paged.Requests, paged.Next = slices.Concat(paged.Requests, page.Requests), page.Next
			}
			assert.Equal(t, whole, api.Requests{Currency: "EUR", Requests: paged.Requests}, sort)
		}
	}
	assert.Contains(t, r.send(t, "GET requests?sort=cost&after="+r.requests(t, "sort=-cost&limit=1").Next, "").body, "under the same sort")
}

func TestAClosedMonthKeepsItsPricesHoweverItIsAskedFor(t *testing.T) {
	r := newRig(t)
	require.Equal(t, http.StatusOK, r.send(t, "POST statements/2026-10/close?force=test", "").status)
	dearer := strings.Replace(traffictest.Config, "output: 2.00", "output: 9", 1)
	r.serve(t, dearer, &http.Server{})
	cost := func(query string) string {
		page := r.requests(t, query)
		return page.Currency + " " + page.Requests[0].Cost.String()
	}
	for _, query := range []string{"session=s2", "session=s2&month=2026-10", "id=" + traffictest.TraceID("dearer")} {
		assert.Equal(t, "EUR 0.0012", cost(query), query)
	}
	assert.Equal(t, "EUR 0.0047", cost("month=2026-11"))
	assert.Equal(t, decimal.RequireFromString("0.0059"), r.usage(t, "team=").Rows[0].Cost)

	r.serve(t, dearer+"currency: CHF\n", &http.Server{})
	assert.Equal(t, "EUR 0.0012", cost("session=s2&month=2026-10"))
	assert.Equal(t, "CHF 0.0047", cost("session=s2"), "one answer has one currency")
}
