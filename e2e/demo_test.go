package e2e

import (
	"fmt"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/statement"
)

func TestTheServedDemoHasWhatItPointsTo(t *testing.T) {
	t.Parallel()
	address := freeAddresses(t, 1)[0]
	demo := start(t, filepath.Join(binDir, "gputoll"), []string{"TZ=Pacific/Kiritimati"}, "demo", "--serve", "--listen", address)
	await(t, func() error {
		if !strings.Contains(demo.output(), "Ctrl-C") {
			return fmt.Errorf("not serving yet: %s", demo.output())
		}
		return nil
	})
	printed := func(pattern string) string {
		found := regexp.MustCompile(pattern).FindStringSubmatch(demo.output())
		require.NotNil(t, found, pattern)
		return found[1]
	}
	assert.Regexp(t, `Total +38 `, demo.output(), "the printed cost is the recording's alone")
	client := &api.Client{URL: "http://" + address}

	month, err := statement.ParseMonth(printed(`month=(\S+)`))
	require.NoError(t, err)
	closed, err := client.Statement(t.Context(), month, "")
	require.NoError(t, err)
	require.Equal(t, statement.Closed, closed.Status)
	if time.Since(closed.To) > time.Hour {
		assert.Empty(t, closed.Closing.Overridden)
	}
	for _, line := range closed.Lines {
		if strings.HasPrefix(line.Team, "sim-") {
			assert.NotEmpty(t, line.CostCentre, line.Team)
		}
	}
	organizations, err := client.Usage(t.Context(), closed.From.Format(time.DateOnly), closed.To.Add(-time.Hour).Format(time.RFC3339), "organization")
	require.NoError(t, err)
	assert.Len(t, organizations.Rows, 3)

	loop, err := client.Requests(t.Context(), url.Values{"session": {printed(`session=([^&\s]+)`)}, "from": {closed.From.Format(time.DateOnly)}})
	require.NoError(t, err)
	assert.Greater(t, len(loop.Requests), 40)
	recorded, err := client.Find(t.Context(), printed(`An id to search for: +(\S+)`))
	require.NoError(t, err)
	assert.Len(t, recorded.Requests, 1)

	why, err := gputoll(t, strings.Fields(printed(`gputoll (why .*)`))...)
	require.NoError(t, err, why)
	assert.Regexp(t, `(?m)^1\. .*sim-large-1`, why)

	demo.stop(t)
}
