package tabular

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Encoding is that of a file which is not UTF-8 and has no byte-order mark. The zero value is Windows-1252.
type Encoding struct{ named encoding.Encoding }

// ParseEncoding takes the names of browsers and of IANA. An empty name gives the default.
func ParseEncoding(name string) (Encoding, error) {
	if name = strings.TrimSpace(name); name == "" {
		return Encoding{}, nil
	}
	named, err := htmlindex.Get(name)
	if err != nil {
		named, _ = ianaindex.IANA.Encoding(name) // nil for a name that it does not know either
	}
	switch named {
	case nil, encoding.Replacement:
		return Encoding{}, fmt.Errorf("%q is not an encoding such as windows-1250, iso-8859-2, cp850 or utf-16le", name)
	case unicode.UTF8:
		named = encoding.Nop // so that bad bytes are refused, not replaced
	}
	return Encoding{named}, nil
}

// source is a file that can be read from its start any number of times.
type source struct {
	file    File
	gzipped bool
}

func (s source) bytes() (io.Reader, error) {
	r := io.NewSectionReader(s.file, 0, s.file.Size())
	if !s.gzipped {
		return r, nil
	}
	unpacked, err := gzip.NewReader(r)
	if err != nil {
		return nil, err
	}
	return http.MaxBytesReader(nil, unpacked, maxTextBytes), nil
}

// text decodes the file by its byte-order mark, or else from an encoding.
func (s source) text(from encoding.Encoding) (io.Reader, error) {
	r, err := s.bytes()
	return transform.NewReader(r, unicode.BOMOverride(from.NewDecoder())), err
}

// encoding returns what to decode the file from, and whether that is the default.
func (s source) encoding(fallback Encoding) (from encoding.Encoding, isDefault bool, err error) {
	r, err := s.text(encoding.Nop)
	if err == nil {
		_, err = io.Copy(withoutNUL{}, transform.NewReader(r, encoding.UTF8Validator))
	}
	switch {
	case !errors.Is(err, encoding.ErrInvalidUTF8):
		return encoding.Nop, false, err
	case fallback.named != nil:
		return fallback.named, false, nil
	}
	return charmap.Windows1252, true, nil
}

// withoutNUL refuses UTF-16 that would pass as UTF-8 because all its letters are ASCII.
type withoutNUL struct{}

func (withoutNUL) Write(data []byte) (int, error) {
	if bytes.IndexByte(data, 0) >= 0 {
		return 0, encoding.ErrInvalidUTF8
	}
	return len(data), nil
}
