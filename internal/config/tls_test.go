package config

import (
	"crypto/x509"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/internal/testutil/tlstest"
)

func systemRootsWith(t *testing.T, authorities ...*tlstest.CA) *x509.CertPool {
	t.Helper()
	roots, err := x509.SystemCertPool()
	require.NoError(t, err)
	for _, ca := range authorities {
		pem, err := os.ReadFile(ca.File)
		require.NoError(t, err)
		require.True(t, roots.AppendCertsFromPEM(pem))
	}
	return roots
}

func TestAuthoritiesAreTrustedBesidesTheSystems(t *testing.T) {
	plain, err := TLS{}.ClientConfig(t.Context())
	require.NoError(t, err)
	assert.Nil(t, plain.RootCAs)
	assert.Nil(t, plain.GetClientCertificate)

	common, own := tlstest.NewCA(t), tlstest.NewCA(t)
	cfg := Config{TLS: TLS{CAFile: common.File}, Langfuse: Langfuse{CAFile: own.File}}
	secure, err := cfg.TLS.ClientConfig(t.Context())
	require.NoError(t, err)
	assert.True(t, secure.RootCAs.Equal(systemRootsWith(t, common)))

	settings, err := cfg.LangfuseTLS()
	require.NoError(t, err)
	secure, err = settings.LoadTLSConfig(t.Context())
	require.NoError(t, err)
	assert.True(t, secure.RootCAs.Equal(systemRootsWith(t, common, own)))
}

func TestABadFileIsValidAndStopsTheStartWithItsKey(t *testing.T) {
	empty, good := filepath.Join(t.TempDir(), "empty.pem"), tlstest.NewCA(t).Issue(t, "localhost")
	require.NoError(t, os.WriteFile(empty, nil, 0o600))
	pair := fmt.Sprintf("cert_file: %q, key_file: %q", good.CertFile, good.KeyFile)
	for key, c := range map[string]struct {
		text          string
		collectorOnly bool
	}{
		"tls.ca_file":      {"tls: {ca_file: %q}", false},
		"tls.client":       {"tls: {client: {cert_file: %[1]q, key_file: %[1]q}}", false},
		"tls.http":         {"tls: {http: {" + pair + ", client_ca_file: %q}}", false},
		"tls.otlp_grpc":    {"tls: {otlp_grpc: {cert_file: %[1]q, key_file: %[1]q}}", true},
		"langfuse.ca_file": {"langfuse: {host: 'https://lf', public_key: p, secret_key: s, ca_file: %q}", true},
	} {
		for _, file := range []string{empty, empty + ".missing"} {
			cfg, err := Parse(fmt.Appendf(nil, c.text, file))
			require.NoError(t, err)
			require.ErrorContains(t, cfg.CheckTLSFiles(t.Context(), true), key+": ")
			assert.Equal(t, c.collectorOnly, cfg.CheckTLSFiles(t.Context(), false) == nil, key)
		}
	}
}
