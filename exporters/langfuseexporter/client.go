package langfuseexporter

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"go.opentelemetry.io/collector/component"
	"go.opentelemetry.io/collector/config/configcompression"
	"go.opentelemetry.io/collector/config/confighttp"
	"go.opentelemetry.io/collector/exporter/exporterhelper"
	"go.opentelemetry.io/collector/pdata/ptrace"
	"go.opentelemetry.io/collector/pdata/ptrace/ptraceotlp"

	"github.com/gputoll/gputoll/internal/transport/outbound"
)

const (
	maxResponseBytes = 64 << 10
	maxSaidRunes     = 300
	// maxRetryAfter keeps one absurd header from parking a queue for good.
	maxRetryAfter = time.Hour
)

// status is the class of an answer.
type status string

const (
	statusOK            status = "ok"
	statusBadRequest    status = "bad_request"
	statusUnauthorized  status = "unauthorized"
	statusWrongEndpoint status = "wrong_endpoint"
	statusTooLarge      status = "too_large"
	statusThrottled     status = "throttled"
	statusServerError   status = "server_error"
	statusUnreachable   status = "unreachable"
	statusOther         status = "other"
)

var hints = map[status]string{
	statusUnauthorized:  ": check public_key and secret_key, and whether ingestion is suspended",
	statusWrongEndpoint: ": check that host is the base URL of Langfuse",
	statusBadRequest:    ": check host and its scheme",
}

// answer is the outcome of one request. err is retryable, and nil only with statusOK.
type answer struct {
	status status
	err    error
	// said is Langfuse's reason, for a dead letter. It can quote a span, so only that of a partial success is logged.
	said string
	// doubtful marks a failure that could be an outage, or could be a firewall or a bug that one span sets off.
	doubtful bool
	// rejected counts the spans that a partial success left out.
	rejected int64
	began    time.Time
}

// client posts batches to one project.
type client struct {
	config  confighttp.ClientConfig
	project Project
	count   counters
	http    *http.Client
}

func newClient(config *Config, project Project, count counters) *client {
	c := &client{config: confighttp.NewDefaultClientConfig(), project: project, count: count}
	c.config.Endpoint, c.config.Compression = endpointOf(project.Host), configcompression.TypeGzip
	c.config.TLS, c.config.Timeout = config.TLS, config.Timeout
	// With content kept, the default level takes about as much CPU as the rest of the pipeline.
	c.config.CompressionParams.Level = gzip.BestSpeed
	if c.config.Endpoint == endpointOf(config.Host) {
		c.config.Headers = config.Headers
	}
	return c
}

func (c *client) start(ctx context.Context, extensions map[component.ID]component.Component, set component.TelemetrySettings) (err error) {
	if c.http, err = c.config.ToClient(ctx, extensions, set); err != nil {
		return err
	}
	// A redirect could carry keys and prompts to another host, or end at a login page that answers 200.
	c.http.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return nil
}

func (c *client) shutdown(context.Context) error {
	if c.http != nil {
		c.http.CloseIdleConnections()
	}
	return nil
}

func (c *client) post(ctx context.Context, td ptrace.Traces) (result answer) {
	defer func() { c.count.responses(ctx, result.status, 1) }()
	request, err := c.newRequest(ctx, td)
	if err != nil {
		return answer{status: statusOther, err: err}
	}
	response, err := c.http.Do(request)
	if err != nil {
		return answer{status: statusUnreachable, err: err}
	}
	defer response.Body.Close()
	// The body stays out of errors because proxies quote requests.
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxResponseBytes))

	class := classify(response)
	if class == statusOK {
		partial := partialSuccess(response.Header.Get("Content-Type"), body)
		if partial.RejectedSpans() <= 0 {
			return answer{status: class}
		}
		return answer{status: class, rejected: partial.RejectedSpans(), said: c.quote(response.StatusCode, partial.ErrorMessage())}
	}
	err = fmt.Errorf("%s answered HTTP %d%s", c.config.Endpoint, response.StatusCode, hints[class])
	doubtful := isDoubtful(class, response.StatusCode)
	if wait := retryAfter(response.Header.Get("Retry-After"), time.Now()); wait > 0 {
		err, doubtful = exporterhelper.NewThrottleRetry(err, wait), false
	}
	return answer{status: class, err: err, said: c.said(response.StatusCode, body), doubtful: doubtful}
}

// probe posts a resource without spans, which adds no row. Langfuse stores and queues it like any other
// request, whereas it accepts a wholly empty one even while its storage is down.
func (c *client) probe(ctx context.Context) error {
	td := ptrace.NewTraces()
	td.ResourceSpans().AppendEmpty().ScopeSpans().AppendEmpty().Scope().SetName("gputoll")
	return c.post(ctx, td).err
}

// partialSuccess finds none in a body that is not OTLP's, such as the job that Langfuse answers with.
func partialSuccess(contentType string, body []byte) ptraceotlp.ExportPartialSuccess {
	response := ptraceotlp.NewExportResponse()
	unmarshal := response.UnmarshalJSON
	if strings.Contains(contentType, "protobuf") {
		unmarshal = response.UnmarshalProto
	}
	if unmarshal(body) != nil {
		response = ptraceotlp.NewExportResponse()
	}
	return response.PartialSuccess()
}

// isDoubtful leaves out the answers that speak of load or time.
func isDoubtful(class status, code int) bool {
	switch code {
	case http.StatusRequestTimeout, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return false
	}
	return code == http.StatusForbidden || class == statusServerError || class == statusOther
}

// said takes the message out of Langfuse's JSON.
func (c *client) said(code int, body []byte) string {
	var fields struct{ Error, Message string }
	_ = json.Unmarshal(body, &fields) // any other body says nothing
	return c.quote(code, cmp.Or(fields.Error, fields.Message, http.StatusText(code)))
}

// quote shortens a message, and removes any credential from it.
func (c *client) quote(code int, message string) string {
	secrets := []string{base64.StdEncoding.EncodeToString([]byte(c.project.PublicKey + ":" + c.project.SecretKey)), string(c.project.SecretKey)}
	for _, header := range c.config.Headers {
		secrets = append(secrets, string(header.Value))
	}
	for _, secret := range secrets {
		if secret != "" {
			message = strings.ReplaceAll(message, secret, "[REDACTED]")
		}
	}
	return fmt.Sprintf("HTTP %d: %.*s", code, maxSaidRunes, message)
}

func (c *client) newRequest(ctx context.Context, td ptrace.Traces) (*http.Request, error) {
	body, err := proto.MarshalTraces(td)
	if err != nil {
		return nil, err
	}
	// NopCloser keeps an empty body from becoming no body, which would go without its gzip frame.
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, c.config.Endpoint, io.NopCloser(bytes.NewReader(body)))
	if err != nil {
		return nil, err
	}
	request.SetBasicAuth(string(c.project.PublicKey), string(c.project.SecretKey))
	request.Header.Set("Content-Type", "application/x-protobuf")
	request.Header.Set("X-Langfuse-Ingestion-Version", "4")
	return request, nil
}

func classify(response *http.Response) status {
	switch code := response.StatusCode; {
	case code/100 == 2 && strings.HasPrefix(response.Header.Get("Content-Type"), "text/html"):
		// Langfuse always answers JSON, so this is a login page or another site.
		return statusWrongEndpoint
	case code/100 == 2:
		return statusOK
	case code == http.StatusBadRequest:
		return statusBadRequest
	case code == http.StatusUnauthorized, code == http.StatusForbidden:
		return statusUnauthorized
	case code/100 == 3, code == http.StatusNotFound, code == http.StatusMethodNotAllowed:
		return statusWrongEndpoint
	case code == http.StatusRequestEntityTooLarge:
		return statusTooLarge
	case code == http.StatusTooManyRequests:
		return statusThrottled
	case code/100 == 5:
		return statusServerError
	default:
		return statusOther
	}
}

// retryAfter reads seconds or a date, and returns zero for anything else.
func retryAfter(header string, now time.Time) time.Duration {
	return min(outbound.RetryAfter(header, now), maxRetryAfter)
}
