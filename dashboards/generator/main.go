// Command generator writes the Grafana dashboards. docs/dashboards.md describes them.
package main

import (
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
)

//go:generate go run .

// outputDir is relative to this package.
const outputDir = "../grafana/dashboards"

var boards = []board{spend, latency, pipeline, requestLog, chargeback}

func main() {
	for _, b := range boards {
		text, err := b.json()
		if err == nil {
			err = os.WriteFile(b.path(), text, 0o644) //nolint:gosec // Grafana reads them as another user
		}
		if err != nil {
			log.Fatal(err)
		}
	}
}

func (b board) path() string { return filepath.Join(outputDir, b.uid+".json") }

func (b board) json() ([]byte, error) {
	built, err := b.builder().Build()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", b.uid, err)
	}
	text, err := json.MarshalIndent(built, "", "  ")
	return append(text, '\n'), err
}
