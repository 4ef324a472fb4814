package alert_test

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// webhook keeps each message that it accepts, as its status and those of its alerts.
type webhook struct {
	mu       sync.Mutex
	messages []string
	attempts int
	// refuse, if set, can answer a message with an error.
	refuse func(message string, w http.ResponseWriter)
}

func (h *webhook) receive(request *http.Request) (*http.Response, error) {
	var body struct {
		Status      string
		GroupLabels struct{ Alertname string }
		Alerts      []struct {
			Status string
			Labels struct{ Queue string }
		}
	}
	err := json.NewDecoder(request.Body).Decode(&body)
	words := []string{body.GroupLabels.Alertname, body.Status}
	for _, a := range body.Alerts {
		if a.Labels.Queue != "" {
			words = append(words, a.Labels.Queue+":"+a.Status)
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	message, answer := strings.Join(words, " "), httptest.NewRecorder()
	if h.attempts++; h.refuse != nil {
		h.refuse(message, answer)
	}
	if answer.Code == http.StatusOK {
		h.messages = append(h.messages, message)
	}
	return answer.Result(), err
}

func (h *webhook) refusing(refuse func(string, http.ResponseWriter)) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.refuse = refuse
}

// hears lets time pass, requires the messages since the last call, and returns the attempts.
func (f *fleet) hears(d time.Duration, want ...string) (attempts int) {
	f.t.Helper()
	pass(d)
	f.hook.mu.Lock()
	defer f.hook.mu.Unlock()
	require.ElementsMatch(f.t, want, f.hook.messages)
	attempts, f.hook.messages, f.hook.attempts = f.hook.attempts, nil, 0
	return attempts
}

const engineFiring, engineResolved = "QueueBacklog firing engine:firing", "QueueBacklog resolved engine:resolved"

func TestAWebhookHearsOfEachChangeOnceWithItsWholeGroup(t *testing.T) {
	withFleet(t, func(f *fleet, _, follower *replica) {
		f.waiting.Store(9)
		f.queued.Store(100)
		follower.wrong.Store(true)
		f.hears(3*time.Hour, "QueueBacklog firing engine:firing exporter:firing", "TargetDown firing")
		f.queued.Store(0)
		f.hears(time.Minute, "QueueBacklog firing exporter:resolved engine:firing")
		f.waiting.Store(0)
		f.hears(3*time.Hour, engineResolved)
		f.waiting.Store(9)
		f.hears(time.Minute, engineFiring)
	})
}

func TestNothingIsRepeatedWheneverTheLeadPassesOn(t *testing.T) {
	for wait := time.Duration(0); wait < time.Minute; wait += 7 * time.Second {
		withFleet(t, func(f *fleet, leader, follower *replica) {
			f.waiting.Store(9)
			pass(wait)
			leader.stop()
			follower.become(true)
			f.hears(5*time.Minute, engineFiring)

			follower.become(true) // a reload
			f.waiting.Store(0)
			pass(wait)
			follower.stop()
			pass(10 * time.Minute)
			f.start("c", false).become(true)
			f.hears(3*time.Hour, engineResolved)
		})
	}
}

func TestAnOutageOfTheStoreIsToldOnce(t *testing.T) {
	for _, lostTheLease := range []bool{false, true} {
		withFleet(t, func(f *fleet, leader, follower *replica) {
			f.waiting.Store(9)
			f.hears(time.Minute, engineFiring)
			leader.cut.Store(true)
			follower.cut.Store(true)
			next := leader
			if pass(10 * time.Second); lostTheLease {
				leader.become(false)
				next = follower
			}
			f.hears(2*time.Hour, "CheckFailing firing")
			leader.cut.Store(false)
			follower.cut.Store(false)
			next.become(true)
			f.hears(time.Hour, "CheckFailing resolved")
		})
	}
}

func TestRetriesBackOffAndObeyRetryAfter(t *testing.T) {
	withFleet(t, func(f *fleet, _, _ *replica) {
		f.hook.refusing(func(_ string, w http.ResponseWriter) { w.WriteHeader(http.StatusBadGateway) })
		f.waiting.Store(9)
		require.InDelta(t, 33, f.hears(time.Hour), 2)
		f.hook.refusing(func(_ string, w http.ResponseWriter) {
			w.Header().Set("Retry-After", "600")
			w.WriteHeader(http.StatusTooManyRequests)
		})
		require.Equal(t, 1, f.hears(3*time.Minute))
		f.hook.refusing(nil)
		require.Zero(t, f.hears(6*time.Minute))
		f.hears(4*time.Minute, engineFiring)
		f.expect(map[string][]string{engineBacklog: {fired}})
	})
}

func TestAMessageThatIsAlwaysRefusedHoldsUpNoOther(t *testing.T) {
	withFleet(t, func(f *fleet, leader, _ *replica) {
		f.hook.refusing(func(message string, w http.ResponseWriter) {
			if slices.Contains(strings.Fields(message), "QueueBacklog") {
				w.WriteHeader(http.StatusBadRequest)
			}
		})
		f.waiting.Store(9)
		f.hears(time.Hour)
		leader.wrong.Store(true)
		f.hears(50*time.Second, "TargetDown firing")
	})
}
