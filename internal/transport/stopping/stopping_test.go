package stopping

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/component/componenttest"
	"go.opentelemetry.io/collector/config/configoptional"
	"go.opentelemetry.io/collector/config/configretry"
	"go.opentelemetry.io/collector/consumer/consumererror"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/exporter/exportertest"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"
)

func TestOnlyABatchThatAStopInterruptsIsLoggedAsKept(t *testing.T) {
	down := errors.New("down")
	for name, c := range map[string]struct {
		err        error
		maxElapsed time.Duration
		kept       bool
	}{
		"an outage":        {err: down, kept: true},
		"a final refusal":  {err: consumererror.NewPermanent(down)},
		"retries that end": {err: down, maxElapsed: time.Minute},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				queue, retry := exporterhelper.NewDefaultQueueConfig(), configretry.NewDefaultBackOffConfig()
				retry.MaxElapsedTime = c.maxElapsed
				core, logs := observer.New(zap.InfoLevel)
				settings := exportertest.NewNopSettings(exportertest.NopType)
				// The queue is in memory, which logs as one on disk does.
				settings.Logger = Logger(zap.New(core), &exporterhelper.QueueBatchConfig{StorageID: new(component.ID)}, retry)
				e, err := exporterhelper.NewTraces(t.Context(), settings, &queue, Marked(func(context.Context, ptrace.Traces) error { return c.err }),
					exporterhelper.WithQueue(configoptional.Some(queue)), exporterhelper.WithRetry(retry))
				require.NoError(t, err)
				require.NoError(t, e.Start(t.Context(), componenttest.NewNopHost()))
				td := ptrace.NewTraces()
				td.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Spans().AppendEmpty()
				require.NoError(t, e.ConsumeTraces(t.Context(), td))
				time.Sleep(time.Hour)
				require.NoError(t, e.Shutdown(t.Context()))
				assert.Equal(t, c.kept, logs.FilterMessageSnippet("stays in the queue").Len() == 1)
				assert.Equal(t, c.kept, logs.FilterLevelExact(zap.ErrorLevel).Len() == 0)
			})
		})
	}
}
