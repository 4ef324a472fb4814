//go:build integration

package postgres_test

import (
	"crypto/tls"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"software.sslmate.com/src/go-pkcs12"

	"github.com/gputoll/gputoll/costsvc/spendlog"
	"github.com/gputoll/gputoll/costsvc/store/postgres"
	"github.com/gputoll/gputoll/internal/testutil/servertest"
	"github.com/gputoll/gputoll/internal/testutil/tlstest"
)

func writeIdentity(t *testing.T, encoder *pkcs12.Encoder, certificate tlstest.Certificate, password string) string {
	t.Helper()
	pair, err := tls.LoadX509KeyPair(certificate.CertFile, certificate.KeyFile)
	require.NoError(t, err)
	data, err := encoder.Encode(pair.PrivateKey, pair.Leaf, nil, password)
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "identity.p12")
	require.NoError(t, os.WriteFile(path, data, 0o600))
	return path
}

func TestServersTakeLiteLLMsDatabaseURL(t *testing.T) {
	t.Parallel()
	ca, otherCA := tlstest.NewCA(t), tlstest.NewCA(t)
	own, client := ca.Issue(t, "127.0.0.1"), ca.Issue(t, "client")
	misnamed := ca.Issue(t, "db.example.com")
	server, otherName := servertest.StartPostgres(t, &own), servertest.StartPostgres(t, &misnamed)
	for _, s := range []*servertest.Postgres{server, otherName} {
		servertest.ExecPostgres(t, s.DSN("postgres"), gatewayTables)
		migrated(t, s.DSN("postgres"))
	}
	// The connection string wins over the tls section, whose certificate the server would refuse.
	section := &tls.Config{GetClientCertificate: func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return &tls.Certificate{}, nil }}
	readLogs := func(dsn string) error {
		database, err := spendlog.NewDatabase(dsn)
		if err != nil {
			return err
		}
		database.UseTLS(section)
		table, err := database.Open(t.Context())
		if err != nil {
			return err
		}
		return table.Close(t.Context())
	}
	useStore := func(dsn string) error {
		d, err := postgres.New(dsn, section)
		if err != nil {
			return err
		}
		defer d.Close()
		return d.Ping(t.Context())
	}
	check := func(s *servertest.Postgres, name, query, problem string) {
		t.Run(name, func(t *testing.T) {
			for _, connect := range []func(string) error{readLogs, useStore} {
				if err := connect(s.DSN("postgres") + "?" + query); problem == "" {
					require.NoError(t, err)
				} else {
					require.ErrorContains(t, err, problem)
					require.NotContains(t, err.Error(), "CANARY")
				}
			}
		})
	}

	check(server, "every option of the pool", "schema=public&connection_limit=10&pool_timeout=60&connect_timeout=5&socket_timeout=5&pgbouncer=true"+
		"&statement_cache_size=0&max_connection_lifetime=600&max_idle_connection_lifetime=60&application_name=litellm"+
		"&channel_binding=prefer&options=-c%20work_mem%3D8MB", "")
	check(server, "strict", "sslmode=require&sslaccept=strict&sslcert="+ca.File, "")
	check(server, "strict, another authority", "sslmode=require&sslaccept=strict&sslcert="+otherCA.File, "unknown authority")
	check(server, "strict does not fall back to plain text", "sslaccept=strict&sslcert="+otherCA.File, "unknown authority")
	check(otherName, "strict, another name", "sslaccept=strict&sslcert="+ca.File, "cannot validate certificate for 127.0.0.1")
	check(server, "a misspelt sslaccept is strict", "sslaccept=strikt&sslcert="+otherCA.File, "unknown authority")
	check(server, "accept_invalid_certs", "sslmode=require&sslaccept=accept_invalid_certs&sslcert="+otherCA.File, "")
	check(server, "Prisma's default checks nothing", "sslmode=require&sslcert="+otherCA.File, "")
	check(server, "verify-full", "sslmode=verify-full&sslcert="+ca.File, "")
	check(otherName, "verify-ca", "sslmode=verify-ca&sslcert="+ca.File, "")
	check(server, "verify-ca, another authority", "sslmode=verify-ca&sslaccept=accept_invalid_certs&sslcert="+otherCA.File, "unknown authority")
	check(server, "sslaccept alone leaves it to sslmode", "sslmode=require&sslaccept=strict", "")
	check(server, "no TLS needs no files", "sslmode=disable&sslcert=missing&sslidentity=missing", "")
	check(server, "a missing authority", "sslcert=missing-CANARY", "sslcert: no such file")
	check(server, "a key for an authority", "sslcert="+own.KeyFile, "sslcert: the file has no certificate")

	server.RequireClientCertificate(t, ca)
	const password = "P&CANARY"
	identity := "sslmode=require&sslidentity=" + writeIdentity(t, pkcs12.Modern, client, password)
	check(server, "no identity", "sslmode=require", "requires a valid client certificate")
	check(server, "an identity", identity+"&sslpassword=P%26CANARY&sslaccept=strict&sslcert="+ca.File, "")
	check(server, "an identity of OpenSSL 1", "sslidentity="+writeIdentity(t, pkcs12.LegacyRC2, client, ""), "") //nolint:staticcheck // such files exist
	check(server, "an identity, strict", identity+"&sslpassword=P%26CANARY&sslaccept=strict", "unknown authority")
	check(server, "a wrong sslpassword", identity+"&sslpassword=CANARY", "sslidentity: sslpassword does not open the file")
	check(server, "PEM for an identity", "sslidentity="+client.CertFile, "sslidentity: the file is not PKCS#12")
	libpq := "sslcert=" + client.CertFile + "&sslkey=" + client.KeyFile
	check(server, "libpq's sslcert", libpq+"&sslmode=verify-full&sslrootcert="+ca.File, "")
	check(server, "two client certificates", libpq+"&"+identity, "sslidentity or sslkey")
}
