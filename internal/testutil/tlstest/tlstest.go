// Package tlstest is a private certificate authority for tests.
package tlstest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// Certificate is a certificate with its key, in memory and in PEM files.
type Certificate struct {
	CertFile, KeyFile string
	pair              tls.Certificate
}

// CA is an authority that no system trusts.
type CA struct {
	// File holds its certificate.
	File string
	Pool *x509.CertPool
	own  Certificate
}

// NewCA makes an authority whose files last as long as the test.
func NewCA(t testing.TB) *CA {
	t.Helper()
	own := sign(t, &x509.Certificate{IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign}, nil)
	pool := x509.NewCertPool()
	pool.AddCert(own.pair.Leaf)
	return &CA{File: own.CertFile, Pool: pool, own: own}
}

// Issue makes a certificate for DNS names and IP addresses, good for a server and for a client.
func (ca *CA) Issue(t testing.TB, names ...string) Certificate {
	t.Helper()
	template := &x509.Certificate{ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth}}
	for _, name := range names {
		if ip := net.ParseIP(name); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, name)
		}
	}
	return sign(t, template, &ca.own.pair)
}

// ClientConfig trusts this authority alone, and presents the given certificates.
func (ca *CA) ClientConfig(own ...Certificate) *tls.Config {
	config := &tls.Config{RootCAs: ca.Pool, MinVersion: tls.VersionTLS12}
	for _, certificate := range own {
		config.Certificates = append(config.Certificates, certificate.pair)
	}
	return config
}

// ServerConfig presents the certificate. Unless clients is nil, it demands one from that authority.
func (c Certificate) ServerConfig(clients *CA) *tls.Config {
	config := &tls.Config{Certificates: []tls.Certificate{c.pair}, MinVersion: tls.VersionTLS12}
	if clients != nil {
		config.ClientAuth, config.ClientCAs = tls.RequireAndVerifyClientCert, clients.Pool
	}
	return config
}

// Serve runs an HTTPS server on 127.0.0.1 until the test ends, and returns its URL.
func Serve(t testing.TB, config *tls.Config, handler http.Handler) string {
	server := httptest.NewUnstartedServer(handler)
	server.TLS, server.Config.ErrorLog = config, log.New(io.Discard, "", 0) // handshakes fail on purpose
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL
}

// sign makes the certificate self-signed when issuer is nil.
func sign(t testing.TB, template *x509.Certificate, issuer *tls.Certificate) Certificate {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	template.Subject = pkix.Name{CommonName: "tlstest " + rand.Text()}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: template, PrivateKey: key}
	}
	certDER, err := x509.CreateCertificate(rand.Reader, template, issuer.Leaf, key.Public(), issuer.PrivateKey)
	require.NoError(t, err)
	keyDER, err := x509.MarshalPKCS8PrivateKey(key)
	require.NoError(t, err)

	dir := t.TempDir()
	c := Certificate{CertFile: filepath.Join(dir, "cert.pem"), KeyFile: filepath.Join(dir, "key.pem")}
	require.NoError(t, os.WriteFile(c.CertFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certDER}), 0o600))
	require.NoError(t, os.WriteFile(c.KeyFile, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: keyDER}), 0o600))
	c.pair, err = tls.LoadX509KeyPair(c.CertFile, c.KeyFile)
	require.NoError(t, err)
	return c
}
