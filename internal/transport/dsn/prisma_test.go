package dsn_test

import (
	"crypto/tls"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/internal/testutil/tlstest"
	"github.com/gputoll/gputoll/internal/transport/dsn"
)

func TestSSLCertIsTheClientsOnlyWhenItHasAKey(t *testing.T) {
	client := tlstest.NewCA(t).Issue(t, "client")
	section := &tls.Config{GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &tls.Certificate{}, nil }}
	parse := func() *tls.Config {
		server, err := dsn.ParsePostgres("postgres://u:p@127.0.0.1/db?sslcert=" + client.CertFile)
		require.NoError(t, err)
		server.UseTLS(section)
		return server.Config.TLSConfig
	}
	prisma := parse()
	require.NotNil(t, prisma.RootCAs)
	require.NotNil(t, prisma.GetClientCertificate, "tls.client still applies")

	t.Setenv("PGSSLKEY", client.KeyFile)
	libpq := parse()
	require.Nil(t, libpq.RootCAs)
	require.Nil(t, libpq.GetClientCertificate, "pgx loads the certificate itself")
}
