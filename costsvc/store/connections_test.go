//go:build integration

package store_test

import (
	"crypto/tls"
	"net/url"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/config/configopaque"

	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/store"
	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/testutil/servertest"
	"github.com/gputoll/gputoll/internal/testutil/tlstest"
)

// terminateTLS returns an address that speaks TLS and passes the rest on.
func terminateTLS(t *testing.T, certificate tlstest.Certificate, backend string) string {
	t.Helper()
	listener, err := tls.Listen("tcp", "127.0.0.1:0", certificate.ServerConfig(nil))
	require.NoError(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	go servertest.Relay(listener, backend)
	return listener.Addr().String()
}

func rewritten(t testing.TB, dsn configopaque.String, change func(*url.URL)) configopaque.String {
	t.Helper()
	address, err := url.Parse(string(dsn))
	require.NoError(t, err)
	change(address)
	return configopaque.String(address.String())
}

func TestServersAreReachedOverTLSAndHTTP(t *testing.T) {
	ca := tlstest.NewCA(t)
	certificate := ca.Issue(t, "127.0.0.1")
	servers := servertest.StartWithTLS(t, &certificate)
	if servers.OwnClickHouse == nil || servers.OwnPostgres == nil {
		t.Skip("the environment names a server, whose certificate and other ports are unknown")
	}
	httpAddress := servers.OwnClickHouse.HTTPAddress()

	for name, c := range map[string]struct {
		key    string
		secure func(*url.URL)
	}{
		"postgres": {"postgres", func(u *url.URL) { u.RawQuery = "sslmode=verify-full" }},
		"native":   {"clickhouse", func(u *url.URL) { u.Host, u.RawQuery = terminateTLS(t, certificate, u.Host), "secure=true" }},
		"https": {"clickhouse", func(u *url.URL) {
			u.Scheme, u.Host, u.RawQuery = "https", terminateTLS(t, certificate, httpAddress), "secure=true"
		}},
	} {
		t.Run(name, func(t *testing.T) {
			cfg := &config.Config{Storage: servers.Fresh(t)}
			dsn := map[string]*configopaque.String{"postgres": &cfg.Storage.Postgres, "clickhouse": &cfg.Storage.ClickHouse}[c.key]
			*dsn = rewritten(t, *dsn, c.secure)
			_, err := store.Open(t.Context(), cfg)
			require.ErrorContains(t, err, "storage."+c.key+": ")
			require.ErrorContains(t, err, "certificate signed by unknown authority")
			require.NotContains(t, err.Error(), servertest.Password)

			cfg.TLS = ledgertest.Config(t, "tls: {ca_file: "+ca.File+"}").TLS
			books := ledgertest.On(open(t, cfg))
			record(t, books, ledgertest.Call("a", monthEnd))
			require.Len(t, ledgertest.Requests(t, books), 1)

			if name == "native" {
				return // the tests' ClickHouse would abort
			}
			*dsn = rewritten(t, *dsn, func(u *url.URL) { u.User = url.UserPassword("default", servertest.Password) })
			_, err = store.Open(t.Context(), cfg)
			require.Regexp(t, `(?i)authentication failed`, err)
			require.NotContains(t, err.Error(), servertest.Password)
		})
	}

	overHTTP := kind{fresh: func(t testing.TB) config.Storage {
		storage := servers.Fresh(t)
		storage.ClickHouse = rewritten(t, storage.ClickHouse, func(u *url.URL) { u.Scheme, u.Host = "http", httpAddress })
		return storage
	}}
	// Between them these make every kind of query.
	for name, test := range map[string]func(*testing.T, kind){
		"totals": totalsOfAnyRangeEqualItsRequests, "finding": idsAreFoundNewestFirst, "pruning": pruningKeepsTheTotals,
		"observed time": observedTimeIsMarkedOrUsed, "settling": aPassThatIsCutShortOrOvertakenChangesNothing,
	} {
		t.Run("http/"+name, func(t *testing.T) { test(t, overHTTP) })
	}
}
