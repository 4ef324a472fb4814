package api_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/internal/transport/costapi"
)

func TestAPlanHasWholeHoursAndRefusesBadParameters(t *testing.T) {
	r := newRig(t)
	for query, want := range map[string]string{
		"days=0": "from 1 to 366", "days=7&from=2026-10-01": "either days or from", "from=2020-01-01": "at most 366 days", "from=soon": "from:", "to=never": "to:",
		"from=2199-01-01": "an hour that has ended", "from=2026-10-01T10:10:00Z&to=2026-10-01T10:50:00Z": "an hour that has ended", "to=1900-01-01T00:00:00Z": "an hour that has ended",
		"from=2026-10-02&to=2026-10-01": "must not be before", "headroom=20": "write 20% as 0.2", "headroom=1": "from 0 to 0.99", "headroom=-0.1": "from 0 to 0.99",
		"api_input=1": "both api_input and api_output", "api_input=1&api_output=0,6": "api_output must be a number", "pool=none": "none named",
	} {
		a := r.send(t, "GET plan?"+query, "")
		assert.Equal(t, http.StatusBadRequest, a.status, query)
		assert.Contains(t, a.body, want, query)
	}

	plan := decode[costapi.Plan](t, r.send(t, "GET plan?days=2&to=2026-10-20T10:30:00Z&pool=main&api_input=1&api_output=2", ""))
	assert.Equal(t, "2026-10-18T10:00:00Z", plan.From.UTC().Format(time.RFC3339))
	assert.Equal(t, "0.2", plan.Headroom.String())
	require.Len(t, plan.Pools, 1)
	assert.Equal(t, 48, plan.Pools[0].Hours)
	assert.False(t, decode[costapi.Plan](t, r.send(t, "GET plan?to=2199-01-01", "")).To.After(time.Now()))
}
