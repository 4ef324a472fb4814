//go:build integration

package store_test

import (
	"context"
	"log/slog"
	"math/rand/v2"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc"
	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/internal/gcpace"
	"github.com/gputoll/gputoll/internal/model/sighting"
)

// BenchmarkServersService posts b.N requests at 20,000 a second to a whole cost service, which also counts and alerts.
// If it keeps up, neither figure grows with b.N.
func BenchmarkServersService(b *testing.B) {
	const rate, batchSize = 20_000, 1000
	gcpace.Start()
	cfg := ledgertest.Config(b, ledgertest.Pool)
	cfg.DataDir, cfg.Storage = b.TempDir(), onServers(b).fresh(b)
	service, err := costsvc.Open(b.Context(), cfg, slog.New(slog.DiscardHandler), prometheus.NewRegistry())
	require.NoError(b, err)
	defer service.Close()
	ctx, stop := context.WithCancel(b.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { service.Run(ctx) })
	server := httptest.NewServer(service.Handler(api.Tokens{}, func() error { return nil }))
	defer server.Close()
	client, random := &api.Client{URL: server.URL}, rand.NewChaCha8([32]byte{})

	var batch []*sighting.Sighting
	var behind time.Duration
	b.ResetTimer()
	began := time.Now()
	for n := 1; n <= b.N; n++ {
		end := began.Add(time.Duration(n) * time.Second / rate)
		if batch = append(batch, realistic(random, n, end)...); n%batchSize == 0 || n == b.N {
			time.Sleep(time.Until(end))
			require.NoError(b, client.SendSightings(ctx, batch))
			batch, behind = nil, max(behind, time.Since(end))
		}
	}
	sent := time.Now()
	usage, err := client.Usage(ctx, "", "", "pool")
	b.StopTimer()
	require.NoError(b, err)
	require.EqualValues(b, b.N, usage.Rows[0].Requests)
	b.ReportMetric(behind.Seconds(), "s-sender-behind")
	b.ReportMetric(time.Since(sent).Seconds(), "s-until-exact")
	b.ReportMetric(peakMiB(b), "peak-RSS-MiB")
}
