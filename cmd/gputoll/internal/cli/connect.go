package cli

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"

	"go.opentelemetry.io/collector/config/configopaque"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/transport/outbound"
)

// client returns a client for the running cost service, and the configuration that it came from.
//
//nolint:contextcheck // it only reads files, and configtls ignores its context
func (g *globals) client() (*api.Client, *config.Config, error) {
	cfg, err := g.config()
	if err != nil {
		return nil, nil, err
	}
	address := cmp.Or(g.url, os.Getenv("GPUTOLL_URL"), localURL(cfg.Listen.HTTP, cfg.TLS.HTTP))
	base, err := outbound.ParseURL(address)
	if err == nil && base.RawQuery != "" {
		err = errors.New("must not have a query")
	}
	if err != nil {
		return nil, nil, fmt.Errorf("--url or GPUTOLL_URL %w", err)
	}
	client, err := httpClient(context.Background(), address, cfg.TLS, cfg.TLS.HTTP)
	if err != nil {
		return nil, nil, err
	}
	if base.User != nil {
		client.Transport = signedIn{base, client.Transport}
	}
	return &api.Client{URL: outbound.Shown(address), Token: token(slices.Concat(cfg.Auth.Close, cfg.Auth.Read)), HTTP: client}, cfg, nil
}

// signedIn sends the user and password of an address, so that the address which errors quote can do without them.
type signedIn struct {
	address *url.URL
	next    http.RoundTripper
}

func (s signedIn) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Scheme == s.address.Scheme && request.URL.Host == s.address.Host && request.Header.Get("Authorization") == "" {
		password, _ := s.address.User.Password()
		request = request.Clone(request.Context())
		request.SetBasicAuth(s.address.User.Username(), password)
	}
	return s.next.RoundTrip(request)
}

func token(configured []configopaque.String) string {
	if fromEnv := os.Getenv("GPUTOLL_TOKEN"); fromEnv != "" || len(configured) == 0 {
		return fromEnv
	}
	return string(configured[0])
}

// localURL is where a listener of this machine is reached.
func localURL(address string, certificate *config.Certificate) string {
	host, port, _ := net.SplitHostPort(address) // checked when the file was read
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = "127.0.0.1"
	}
	if certificate != nil {
		return "https://" + net.JoinHostPort(host, port)
	}
	return "http://" + net.JoinHostPort(host, port)
}

// httpClient also trusts a listener's own certificate, where there is one that this user can read.
// It opens no file for a plain address: the key of tls.client may be for gputoll's user alone.
func httpClient(ctx context.Context, address string, settings config.TLS, listener *config.Certificate) (*http.Client, error) {
	if u, err := outbound.ParseURL(address); err == nil && u.Scheme == "http" {
		settings, listener = config.TLS{}, nil
	}
	secure, err := settings.ClientConfig(ctx)
	if err != nil {
		return nil, err
	}
	if listener != nil {
		if secure.RootCAs == nil {
			secure.RootCAs, _ = x509.SystemCertPool()
		}
		if pem, err := os.ReadFile(listener.CertFile); err == nil && secure.RootCAs != nil {
			secure.RootCAs.AppendCertsFromPEM(pem)
		}
	}
	return &http.Client{Transport: outbound.Transport(secure)}, nil
}
