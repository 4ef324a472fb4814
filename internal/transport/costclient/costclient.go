// Package costclient is how Collector components reach the cost service.
package costclient

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/confighttp"
	"go.opentelemetry.io/collector/config/configopaque"

	"github.com/gputoll/gputoll/internal/transport/outbound"
)

const maxAnswer = 16 << 20

// Config says where the cost service is.
type Config struct {
	HTTP confighttp.ClientConfig `mapstructure:",squash"`
	// Token is an ingest token. It can be empty for a cost service on loopback.
	Token configopaque.String `mapstructure:"token"`
}

// NewDefaultConfig points at the cost service's default address.
func NewDefaultConfig() Config {
	config := Config{HTTP: confighttp.NewDefaultClientConfig()}
	config.HTTP.Endpoint, config.HTTP.Timeout = "http://127.0.0.1:4380", 30*time.Second
	return config
}

// Validate implements confmap.Validator.
func (c *Config) Validate() error {
	if _, err := outbound.ParseURL(c.HTTP.Endpoint); err != nil {
		return fmt.Errorf("endpoint is the cost service's address, and %w", err)
	}
	return nil
}

// Client calls the cost service.
type Client struct {
	config Config
	http   *http.Client
}

// New returns a client that follows no redirect: a login page must not pass for an acknowledgement.
func New(ctx context.Context, config Config, host component.Host, telemetry component.TelemetrySettings) (*Client, error) {
	client, err := config.HTTP.ToClient(ctx, host.GetExtensions(), telemetry)
	if err != nil {
		return nil, err
	}
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{config, client}, nil
}

// StatusError is an answer other than the expected one.
type StatusError struct {
	Status int
	Body   string
}

func (e *StatusError) Error() string {
	return fmt.Sprintf("the cost service answered %d: %s", e.Status, e.Body)
}

// Get returns the body of a route.
func (c *Client) Get(ctx context.Context, route string) ([]byte, error) {
	return c.do(ctx, http.MethodGet, route, "", nil, http.StatusOK)
}

// Post sends a body to a route that answers 204.
func (c *Client) Post(ctx context.Context, route, contentType string, body io.Reader) error {
	_, err := c.do(ctx, http.MethodPost, route, contentType, body, http.StatusNoContent)
	return err
}

func (c *Client) do(ctx context.Context, method, route, contentType string, body io.Reader, expected int) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, strings.TrimSuffix(c.config.HTTP.Endpoint, "/")+route, body)
	if err != nil {
		return nil, err
	}
	if contentType != "" {
		request.Header.Set("Content-Type", contentType)
	}
	if c.config.Token != "" {
		request.Header.Set("Authorization", "Bearer "+string(c.config.Token))
	}
	response, err := c.http.Do(request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach the cost service at %s: %w", outbound.Shown(c.config.HTTP.Endpoint), outbound.Cause(err))
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswer))
	if response.StatusCode != expected {
		return nil, &StatusError{response.StatusCode, c.said(response.StatusCode, answer)}
	}
	return answer, err
}

// said takes the cost service's message out of a refusal. Any other body is a proxy's, and may quote the request's credentials.
func (c *Client) said(status int, body []byte) string {
	const quoted = 300
	var refusal struct{ Error string }
	if json.Unmarshal(body, &refusal) != nil || refusal.Error == "" {
		return http.StatusText(status)
	}
	secrets := []string{string(c.config.Token)}
	for _, header := range c.config.HTTP.Headers {
		secrets = append(secrets, string(header.Value))
	}
	return fmt.Sprintf("%.*s", quoted, outbound.Redact(refusal.Error, secrets...))
}

// Close releases idle connections. It is safe on a nil client.
func (c *Client) Close() {
	if c != nil {
		c.http.CloseIdleConnections()
	}
}
