//go:build live || integration

package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// grafanaBoard is the part of a dashboard's JSON that holds queries.
type grafanaBoard struct {
	UID        string
	Panels     []grafanaPanel
	Templating struct {
		List []struct{ Name, Type, Query, AllValue string }
	}
}

type grafanaPanel struct {
	Title   string
	Targets []struct {
		Expr, LegendFormat, RawSQL string
		Format                     json.RawMessage
		Instant                    bool
	}
	FieldConfig struct{ Defaults struct{ NoValue string } }
}

func loadGrafanaBoard(t *testing.T, path string) (board grafanaBoard) {
	t.Helper()
	text, err := os.ReadFile(path)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(text, &board))
	return board
}

const grafanaBoards = "../dashboards/grafana/dashboards"

// boardsOn returns the dashboards whose first variable chooses a data source of a plugin.
func boardsOn(t *testing.T, plugin string) (boards []grafanaBoard) {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(grafanaBoards, "*.json"))
	require.NoError(t, err)
	for _, path := range paths {
		if board := loadGrafanaBoard(t, path); board.Templating.List[0].Query == plugin {
			boards = append(boards, board)
		}
	}
	return boards
}
