package langfusetest

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestListingObservations(t *testing.T) {
	s := &Server{projects: []Project{{"pk", "sk"}}, observations: []Observation{
		{Project: "pk", TraceID: "t", ID: "a", Name: "call", Cost: map[string]decimal.Decimal{"total": decimal.New(5, -1)}},
		{Project: "other", TraceID: "t", ID: "b"},
		{Project: "pk", TraceID: "u", ID: "c"},
		{Project: "pk", TraceID: "t", ID: "d"},
	}}
	get := func(secret, query string) *httptest.ResponseRecorder {
		request, answer := httptest.NewRequestWithContext(t.Context(), http.MethodGet, ObservationsPath+"?"+query, nil), httptest.NewRecorder()
		request.SetBasicAuth("pk", secret)
		s.listObservations(answer, request)
		return answer
	}
	assert.Equal(t, http.StatusUnauthorized, get("wrong", "").Code)
	assert.Equal(t, http.StatusBadRequest, get("sk", "limit=1001").Code)

	first := get("sk", "traceId=t&limit=1&fields=core,usage").Body
	assert.Contains(t, first.String(), `"totalCost":0.5`)
	assert.NotContains(t, first.String(), `"name"`)
	var page struct{ Meta struct{ Cursor string } }
	require.NoError(t, json.Unmarshal(first.Bytes(), &page))
	last := get("sk", "traceId=t&limit=1&cursor="+page.Meta.Cursor).Body.String()
	assert.Contains(t, last, `"id":"d"`)
	assert.Contains(t, last, `"meta":{}`)
	assert.NotContains(t, last, "totalCost")
}
