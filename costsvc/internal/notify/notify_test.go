package notify

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func TestSlackGetsUsersTextAsTextWithinItsLimits(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pieces := []string{"<!channel>", "<@U1>", "<http://evil|click>", "@here", "&amp;", "*", "`", "é€😀", "\n", "\x00", "\xff", "|", "a"}
	text := func() string {
		var text strings.Builder
		for range 1 + random.IntN([]int{3, 50, 2000}[random.IntN(3)]) {
			text.WriteString(pieces[random.IntN(len(pieces))])
		}
		return text.String()
	}
	ownLink := regexp.MustCompile(`<http://toll/[^<>|]*\|(Why|Runbook|All alerts)>`)
	for range 200 {
		message := Message{ExternalURL: "http://toll"}
		for range 1 + random.IntN(60) {
			message.News = append(message.News, Alert{
				Name: "SpendSpike", Labels: map[string]string{"team": text()}, Summary: text(), Fix: text(), Runbook: "http://toll/runbooks/SpendSpike", Why: "http://toll/?team=" + text(),
			})
		}
		encoded, err := json.Marshal(message.forSlack())
		require.NoError(t, err)
		var body slackBody
		require.NoError(t, json.Unmarshal(encoded, &body))
		require.Less(t, utf8.RuneCount(encoded), 13_000)
		require.LessOrEqual(t, len(body.Blocks), 50)
		shown := 0
		for _, block := range body.Blocks {
			texts := block.Elements
			if block.Text != nil {
				texts = append(texts, *block.Text)
			} else {
				shown++
			}
			for _, text := range texts {
				require.NotEmpty(t, text.Text)
				require.LessOrEqual(t, utf8.RuneCountInString(text.Text), 3000)
				require.True(t, text.Type == "plain_text" || text.Verbatim)
				require.False(t, strings.ContainsAny(ownLink.ReplaceAllString(text.Text, ""), "<>"), text.Text)
			}
		}
		if rest := len(message.News) - shown; rest > 0 {
			require.Contains(t, body.Blocks[len(body.Blocks)-1].Text.Text, fmt.Sprintf("And %d more", rest))
		}
	}
}

func TestAFailureSaysWhyAndQuotesNoPartOfTheAddress(t *testing.T) {
	for want, answer := range map[string]http.HandlerFunc{
		"410 Gone: channel_is_archived": func(w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusGone)
			fmt.Fprint(w, "channel_is_archived")
		},
		"404 Not Found": func(w http.ResponseWriter, r *http.Request) { http.Error(w, "no "+r.RequestURI, http.StatusNotFound) },
		"redirected": func(w http.ResponseWriter, r *http.Request) {
			http.Redirect(w, r, r.RequestURI, http.StatusTemporaryRedirect)
		},
		"Location": func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Location", r.URL.Path+"%zz")
			w.WriteHeader(http.StatusFound)
		},
		"EOF": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		server := httptest.NewServer(answer)
		defer server.Close()
		r := Receivers(Slack, server.URL+"/services/canary1/canary2?sig=canary3")[0]
		_, err := r.Post(t.Context(), server.Client(), Message{News: []Alert{{Name: "TestAlert"}}})
		require.ErrorContains(t, err, want)
		require.NotContains(t, err.Error()+r.Name+r.ID(), "canary")
	}
}

func TestAnAlertThatIsPendingAgainHasNotEnded(t *testing.T) {
	log, now := Log{}, time.Now()
	log.Record(log.Untold([]Alert{{Key: "a", Name: "TargetDown"}}, nil, now)["TargetDown"])
	require.Empty(t, log.Untold(nil, map[string]bool{"a": true}, now))
	require.Equal(t, now, log.Untold(nil, nil, now)["TargetDown"].News[0].Ended)
}
