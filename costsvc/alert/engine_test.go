package alert_test

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/alert"
	"github.com/gputoll/gputoll/docs/runbooks"
)

// switches drive a check.
type switches struct{ wrong, broken atomic.Bool }

func (s *switches) start(t *testing.T, wait time.Duration, others ...alert.Check) *alert.Engine {
	s.wrong.Store(true)
	check := alert.Check{Name: "test", Run: func(_ context.Context, _ time.Time, found *alert.Findings) error {
		if s.broken.Load() {
			return errors.New("disk full")
		}
		if s.wrong.Load() {
			found.Raise(alert.ZeroSpend, alert.Labels{Cause: alert.CauseNoPrice}, alert.Warning, "summary", "fix")
		}
		return nil
	}}
	engine := alert.NewEngine(alert.Settings{Interval: interval, For: wait, ExternalURL: "http://toll"}, quiet, append(others, check)...)
	background(t, engine.Run)
	pass(time.Second)
	return engine
}

func TestAnAlertIsPendingThenFiringThenGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s switches
		engine := s.start(t, time.Minute)
		pass(45 * time.Second)
		require.Equal(t, alert.Pending, engine.Alerts()[0].State)

		s.wrong.Store(false)
		pass(interval)
		s.wrong.Store(true)
		pass(time.Minute)
		require.Equal(t, alert.Pending, engine.Alerts()[0].State, "a break starts the wait again")
		pass(interval)
		require.Contains(t, exposed(t, engine),
			`gputoll_alert{cause="no_price",name="ZeroSpend",runbook="http://toll/runbooks/ZeroSpend",severity="warning",state="firing"} 1`)

		s.broken.Store(true)
		s.wrong.Store(false)
		pass(time.Hour)
		expect(t, engine, "ZeroSpend no_price", "CheckFailing test")
		s.broken.Store(false)
		pass(interval)
		expect(t, engine)
	})
}

func TestACheckThatHangsDelaysNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		engine := new(switches).start(t, 0, alert.Check{Name: "slow", Run: func(ctx context.Context, _ time.Time, _ *alert.Findings) error {
			<-ctx.Done()
			return ctx.Err()
		}})
		expect(t, engine, "ZeroSpend no_price")
		pass(time.Minute)
		expect(t, engine, "ZeroSpend no_price", "CheckFailing slow")
	})
}

// alertmanagers records, by host, whether each alert that it accepted was firing.
type alertmanagers struct {
	mu   sync.Mutex
	down string
	got  map[string][]bool
}

func (a *alertmanagers) RoundTrip(r *http.Request) (*http.Response, error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	answer := httptest.NewRecorder()
	var batch []struct{ EndsAt time.Time }
	if r.URL.Host == a.down || r.URL.Path != "/api/v2/alerts" || json.NewDecoder(r.Body).Decode(&batch) != nil {
		answer.WriteHeader(http.StatusInternalServerError)
	}
	for _, posted := range batch {
		a.got[r.URL.Host] = append(a.got[r.URL.Host], posted.EndsAt.After(time.Now()))
	}
	return answer.Result(), nil
}

// during returns what arrives in some time while one host is down.
func (a *alertmanagers) during(d time.Duration, down string) map[string][]bool {
	got := map[string][]bool{}
	a.mu.Lock()
	a.down, a.got = down, got
	a.mu.Unlock()
	pass(d)
	return got
}

func TestEveryAlertmanagerHearsOfTheAlertAndOfItsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s switches
		servers, registry := &alertmanagers{got: map[string][]bool{}}, prometheus.NewRegistry()
		background(t, alert.NewPusher(s.start(t, 0), []string{"http://a/", "http://user:secret@b/api/v2/alerts"}, &http.Client{Transport: servers}, registry).Run)
		require.Equal(t, map[string][]bool{"a": {true}, "b": {true}}, servers.got)
		require.Equal(t, map[string][]bool{"a": {true, true}, "b": {true, true}}, servers.during(2*interval, ""))

		s.wrong.Store(false)
		require.Equal(t, map[string][]bool{"a": {false}}, servers.during(time.Minute, "b"))
		require.Equal(t, map[string][]bool{"b": {false}}, servers.during(time.Hour, ""))

		families, err := registry.Gather()
		require.NoError(t, err)
		require.Positive(t, families[0].GetMetric()[1].GetCounter().GetValue())
		require.NotContains(t, families[0].String(), "secret")
	})
}

func TestEveryAlertHasARunbook(t *testing.T) {
	for _, name := range append([]alert.Name{"GputollQuiet", "TestAlert"}, alert.Names...) {
		text, found := runbooks.Read(string(name))
		require.True(t, found, name)
		require.Regexp(t, `(?s)^# `+string(name)+`\n\n## Meaning\n\n[^#].+\n## Impact\n\n[^#].+\n## Diagnosis\n\n[^#].+\n## Fix\n\n.+`, string(text))
	}
}
