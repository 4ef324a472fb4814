package tracelink

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/internal/config"
)

const mainProject = "langfuse: {host: 'http://u:p@localhost/lf/api/public/otel/', public_key: pk, secret_key: sk"

func run(t *testing.T, text string, previous *Links, ask func(context.Context, *config.Config, string) (string, error)) *Links {
	cfg, err := config.Parse([]byte(text))
	require.NoError(t, err)
	l := New(cfg, previous)
	l.ask = ask
	go l.Run(t.Context(), slog.New(slog.DiscardHandler))
	return l
}

func byKey(_ context.Context, cfg *config.Config, team string) (string, error) {
	return "of-" + cfg.LangfuseFor(team).PublicKey, nil
}

func hang(ctx context.Context, _ *config.Config, _ string) (string, error) {
	<-ctx.Done()
	return "", ctx.Err()
}

func TestEachTeamIsLinkedToItsProject(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := run(t, mainProject+`, project_id: main}
teams:
  plain: {baseline: 1}
  own: {langfuse: {public_key: pk2, secret_key: sk2}}
  given: {langfuse: {public_key: pk3, secret_key: sk3, project_id: "a?b", public_url: "http://localhost:1/"}}`, nil, byKey)
		assert.Equal(t, "http://localhost/lf/project/main/traces/t", l.URL("plain", "t"))
		assert.Equal(t, "http://localhost/lf/project/of-pk2/traces/t", l.URL("own", "t"))
		assert.Equal(t, "http://localhost:1/project/a%3Fb/traces/t", l.URL("given", "t"))
		assert.Empty(t, l.URL("plain", "")+l.Missing("own"))
		none := run(t, "", nil, hang)
		assert.Empty(t, none.URL("", "t")+none.Missing(""))
	})
}

func TestAHangingLangfuseDelaysAnswersOnlyOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l, start := run(t, mainProject+"}", nil, hang), time.Now()
		for range 100 {
			assert.Empty(t, l.URL("", "t"))
		}
		assert.Contains(t, l.Missing(""), "langfuse.project_id")
		assert.Equal(t, patience, time.Since(start))
	})
}

func TestTheIDIsRetriedAndKeptWhileTheProjectIsTheSame(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		back := time.Now().Add(time.Hour)
		l := run(t, mainProject+"}", nil, func(ctx context.Context, cfg *config.Config, team string) (string, error) {
			if time.Now().Before(back) {
				return "", errors.New("down")
			}
			return byKey(ctx, cfg, team)
		})
		assert.Contains(t, l.Missing(""), "(down)")
		time.Sleep(time.Hour + lastRetry)
		synctest.Wait() // for Run to end
		assert.Contains(t, run(t, mainProject+"}", l, hang).URL("", "t"), "/of-pk/")
		assert.Empty(t, run(t, mainProject+"2}", l, hang).URL("", "t"), "another secret key")
	})
}
