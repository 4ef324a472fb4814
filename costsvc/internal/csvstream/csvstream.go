// Package csvstream answers an HTTP request with CSV, a row at a time.
package csvstream

import (
	"encoding/csv"
	"io"
	"mime"
	"net/http"
	"time"
)

// Writer sends nothing before its buffer first fills, so that an early failure can still be a refusal.
type Writer struct {
	*csv.Writer
	body *body
}

// New returns a writer that fails once the client has read nothing for the length of stall.
func New(w http.ResponseWriter, fileName string, stall time.Duration) *Writer {
	b := &body{w: w, fileName: fileName, stall: stall}
	return &Writer{csv.NewWriter(b), b}
}

// Close sends the rest.
func (w *Writer) Close() error {
	w.Flush()
	return w.Error()
}

// Started reports whether the status has been sent, so that only Abort can tell of a failure.
func (w *Writer) Started() bool { return w.body.started }

// Abort breaks the connection and does not return.
func (w *Writer) Abort() {
	// Over HTTP/1.0, which some proxies speak, a broken connection looks like the end. No CSV reader accepts an open quote.
	_, _ = io.WriteString(w.body.w, "\n\"gputoll: this file is incomplete")
	_ = http.NewResponseController(w.body.w).Flush()
	panic(http.ErrAbortHandler)
}

type body struct {
	w        http.ResponseWriter
	fileName string
	stall    time.Duration
	started  bool
}

func (b *body) Write(data []byte) (int, error) {
	if !b.started {
		b.started = true
		b.w.Header().Set("Content-Type", "text/csv; charset=utf-8")
		b.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": b.fileName}))
	}
	_ = http.NewResponseController(b.w).SetWriteDeadline(time.Now().Add(b.stall)) // a writer that has none cannot stall
	return b.w.Write(data)
}
