// Package samples holds telemetry that only tests play. README.md says how it was made.
package samples

import (
	"embed"
	"io/fs"
	"testing"

	"github.com/stretchr/testify/require"
	"go.opentelemetry.io/collector/pdata/ptrace"

	"github.com/gputoll/gputoll/internal/standin/recordings"
)

//go:embed data
var data embed.FS

// Recordings returns a fresh copy of the demo's recordings and of the newer ones.
func Recordings(t testing.TB) (all []*recordings.Recording) {
	t.Helper()
	add := func(recording *recordings.Recording, err error) {
		require.NoError(t, err)
		all = append(all, recording)
	}
	for _, name := range recordings.Names() {
		add(recordings.Load(name))
	}
	entries, err := fs.ReadDir(data, "data/newer")
	require.NoError(t, err)
	for _, entry := range entries {
		add(recordings.LoadFrom(data, "data/newer/"+entry.Name()))
	}
	return all
}

// Case returns the spans of one fault that users met.
func Case(t testing.TB, name string) ptrace.Traces {
	t.Helper()
	text, err := recordings.ReadPacked(data, "data/cases/"+name+".json")
	require.NoError(t, err)
	td, err := new(ptrace.JSONUnmarshaler).UnmarshalTraces(text)
	require.NoError(t, err)
	return td
}
