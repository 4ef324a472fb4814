// Package deadletter keeps what Langfuse refused for good, one file a letter, so that
// another process can list and remove letters while the exporter adds more.
package deadletter

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"time"
)

// A file is the magic, the version, a CRC-32 of the rest, the envelope as one line of JSON, and the body.
const (
	magic      = "GTDL"
	version    = 1
	checksumAt = len(magic) + 1
	headBytes  = checksumAt + crc32.Size
)

// ErrDamaged marks a file that fails its checksum.
var ErrDamaged = errors.New("the file is damaged")

// Envelope says whose a letter is and why it was refused. It never holds a secret.
type Envelope struct {
	Time      time.Time `json:"time"`
	Project   string    `json:"project"`
	Teams     []string  `json:"teams,omitempty"`
	Host      string    `json:"host"`
	PublicKey string    `json:"public_key"`
	TraceID   string    `json:"trace_id"`
	SpanID    string    `json:"span_id"`
	// Reason is the label under which the span was counted, and Answer what Langfuse said.
	Reason string `json:"reason"`
	Answer string `json:"answer"`
}

// Letter is one refused span.
type Letter struct {
	Envelope
	// Body is the OTLP protobuf request, already mapped for Langfuse.
	Body []byte
}

func (l Letter) encode() ([]byte, error) {
	envelope, err := json.Marshal(l.Envelope)
	if err != nil {
		return nil, err
	}
	data := bytes.Join([][]byte{[]byte(magic), {version}, make([]byte, crc32.Size), envelope, {'\n'}, l.Body}, nil)
	binary.BigEndian.PutUint32(data[checksumAt:], crc32.ChecksumIEEE(data[headBytes:]))
	return data, nil
}

func decode(data []byte) (letter Letter, err error) {
	switch {
	case len(data) < headBytes || !bytes.HasPrefix(data, []byte(magic)):
		return letter, ErrDamaged
	case data[len(magic)] != version:
		return letter, fmt.Errorf("the file has format %d, and this release reads %d", data[len(magic)], version)
	case binary.BigEndian.Uint32(data[checksumAt:]) != crc32.ChecksumIEEE(data[headBytes:]):
		return letter, ErrDamaged
	}
	envelope, body, _ := bytes.Cut(data[headBytes:], []byte{'\n'})
	if json.Unmarshal(envelope, &letter.Envelope) != nil {
		return Letter{}, ErrDamaged
	}
	letter.Body = body
	return letter, nil
}
