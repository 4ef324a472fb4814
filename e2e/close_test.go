package e2e

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/export"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/testutil/spantest"
)

func TestAControllerClosesAMonth(t *testing.T) {
	t.Parallel()
	const hostile = `=cmd|"x"`
	mappings := writeFile(t, "centres.csv", "\ufeffCost centres 2026;;\r\nTeam;Cost centre;Valid from\r\na;4711;15.01.2026\r\n")
	s := newStack(t, setup{baseline: "0", extra: testPool + "timezone: Europe/Madrid\ncost_centres: {file: " + mappings + "}"})
	send := func(n uint64, team string) {
		r := newRequest(n, team, time.Second)
		s.send(t, spantest.Traces(r.call.Tokens(0, 2_000_000)))
	}
	for n, team := range []string{"a", "a", "a", hostile} {
		send(uint64(n+1), team)
	}
	s.drain(t)

	assert.Regexp(t, `main +usage +a +4711 +m +2026-10-01 +0 +0 +6,000,000 .* 6.00`, s.cli(t, "statement", "2026-10"))
	var page api.Requests
	var traces []string
	for more := true; more; more = page.Next != "" {
		text := s.cli(t, "requests", "--month=2026-10", "--pool=main", "--cost-centre=4711", "--model=m", "--limit=2", "--json", "--after="+page.Next)
		page = api.Requests{}
		require.NoError(t, json.Unmarshal([]byte(text), &page))
		for _, request := range page.Requests {
			traces = append(traces, request.TraceID)
		}
	}
	assert.Equal(t, []string{spantest.TraceID(1).String(), spantest.TraceID(2).String(), spantest.TraceID(3).String()}, traces)

	blockers := func() (reasons []statement.Reason) {
		open, err := s.client.Statement(t.Context(), statement.MonthOf(spantest.Epoch), "")
		require.NoError(t, err)
		for _, blocker := range open.Blockers {
			reasons = append(reasons, blocker.Reason)
		}
		return reasons
	}
	assert.Equal(t, []statement.Reason{statement.ReasonUnmapped, statement.ReasonUnmetered}, blockers())
	s.cli(t, "bill", "2026-10", "main", "7000.00")
	assert.Equal(t, []statement.Reason{statement.ReasonUnmapped}, blockers(), "an invoiced pool needs no observed hours")
	refusal, err := gputoll(t, "close", "2026-10", "--config", s.configFile)
	require.Error(t, err)
	assert.Regexp(t, `Not ready to close\n- .*no cost centre`, refusal)
	assert.Regexp(t, `Worth a look\n- Pool main has \d+ hours that gputoll did not observe`, refusal)
	assert.Equal(t, http.StatusConflict, statusOf(t, "POST /api/v1/statements/2026-10/close", s.client.URL, ""))
	assert.Contains(t, s.cli(t, "close", "2026-10", "--force", "first month", "--by", "finance"), "2026-10 is closed at EUR 7000.00, by finance")

	exports := func() map[export.Format]string {
		files := make(map[export.Format]string)
		for _, format := range export.Formats {
			files[format] = s.cli(t, "statement", "2026-10", "--format", string(format))
		}
		return files
	}
	frozen := exports()
	assert.Contains(t, frozen[export.CSVEuropean], `'=cmd`)
	var closed statement.Statement
	require.NoError(t, json.Unmarshal([]byte(frozen[export.JSON]), &closed))
	assert.Equal(t, closed.Closing.Checksum, fmt.Sprintf("%x", sha256.Sum256([]byte(strings.Replace(frozen[export.JSON], closed.Closing.Checksum, "", 1)))))

	s.service.stop(t)
	s.extra = strings.Replace(testPool, "output: 1.00", "output: 9", 1)
	s.startService(t)
	send(9, "a")
	s.drain(t)
	assert.Equal(t, frozen, exports())
	assert.Regexp(t, `corrects 2026-10 usage +a +4711 .* 2.00`, s.cli(t, "statement", "2026-11", "--team", "a"))
	assert.Contains(t, s.cli(t, "rates", "suggest"), "There was no usage")
	assert.Contains(t, s.cli(t, "rates", "--explain"), "replica-hour = 4 GPUs × 2.5 = 10")
}
