package ingestextension

import (
	"bytes"
	"context"
	"errors"
	"io"
	"maps"
	"mime"
	"net/http"
	"strings"
	"time"

	"go.opentelemetry.io/collector/extension/extensionmiddleware"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/gputoll/gputoll/extensions/ingestextension/internal/split"
)

const (
	langfusePath = "/api/public/otel/v1/traces"
	otlpPath     = "/v1/traces"

	protoType, jsonType = "application/x-protobuf", "application/json"

	// drainTime is for the rest of a refused body. A sender that is cut off while it writes may not see the answer.
	drainTime = 2 * time.Second
)

var (
	formats = map[string]split.Format{protoType: split.Proto{}, jsonType: split.JSON{}}

	errNotConsumed = errors.New("the receiver did not take a piece")
)

func (e *ingest) GetHTTPHandler(context.Context) (extensionmiddleware.WrapHTTPHandlerFunc, error) {
	return func(_ context.Context, next http.Handler) (http.Handler, error) {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == langfusePath {
				r = r.Clone(r.Context())
				r.URL.Path, r.URL.RawPath = otlpPath, ""
			}
			if e.refuseUnserved(w, r) {
				return
			}
			mediaType, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
			if formats[mediaType] == nil || r.Method != http.MethodPost {
				next.ServeHTTP(w, r) // which refuses it unread
				return
			}
			if err := e.serveExport(w, r, mediaType, next); err != nil {
				e.refuseHTTP(w, r, mediaType, err)
			}
		}), nil
	}, nil
}

// serveExport answers with the receiver's answer to the last piece that it was given, or returns why the export is refused.
func (e *ingest) serveExport(w http.ResponseWriter, r *http.Request, mediaType string, next http.Handler) error {
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	b := body{limiter: e.limiter, wire: r.Body, evict: func() {
		cancel(errEvicted)
		_ = http.NewResponseController(w).SetReadDeadline(time.Now()) // the server's connections all support it
	}}
	defer b.release()
	err := b.receive(ctx, r.Header.Get("Content-Encoding"), r.ContentLength)
	if errors.Is(context.Cause(ctx), errEvicted) {
		return errEvicted
	} else if err != nil {
		return err
	}

	var last *answer
	inner := r.Clone(r.Context())
	inner.Header.Del("Content-Encoding")
	inner.Header.Del("Content-Length")
	consume := func(piece []byte) error {
		last = &answer{header: http.Header{}, code: http.StatusOK}
		inner.Body, inner.ContentLength = io.NopCloser(bytes.NewReader(piece)), int64(len(piece))
		if next.ServeHTTP(last, inner); last.code != http.StatusOK {
			return errNotConsumed
		}
		return nil
	}
	if strings.HasSuffix(r.URL.Path, "/traces") {
		err = e.limiter.deliver(ctx, formats[mediaType], b.data, consume)
	} else { // another signal
		if mediaType == jsonType {
			err = split.ValidateJSON(b.data)
		}
		if err == nil {
			err = consume(b.data)
		}
	}
	if err != nil && !errors.Is(err, errNotConsumed) {
		return err
	}
	if last.code == http.StatusBadRequest {
		e.refuse(ctx, r.RemoteAddr, errors.New("the receiver could not decode the body"))
	}
	maps.Copy(w.Header(), last.header)
	w.WriteHeader(last.code)
	_, _ = last.WriteTo(w) // fails only when the client has gone
	return nil
}

func (e *ingest) refuseHTTP(w http.ResponseWriter, r *http.Request, mediaType string, cause error) {
	kind, status := e.refuse(r.Context(), r.RemoteAddr, cause)
	if !errors.Is(cause, errEvicted) && http.NewResponseController(w).SetReadDeadline(time.Now().Add(drainTime)) == nil {
		_, _ = io.Copy(io.Discard, r.Body)
	}
	marshal := proto.Marshal
	if mediaType == jsonType {
		marshal = protojson.Marshal
	}
	message, _ := marshal(status.Proto()) // the code is answer enough
	if kind == busy {
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set("Connection", "close") // it has a deadline now
	w.Header().Set("Content-Type", mediaType)
	w.WriteHeader(kind.http)
	_, _ = w.Write(message) // fails only when the client has gone
}

// answer keeps the receiver's answer to one piece.
type answer struct {
	bytes.Buffer
	header http.Header
	code   int
}

func (a *answer) Header() http.Header  { return a.header }
func (a *answer) WriteHeader(code int) { a.code = code }
