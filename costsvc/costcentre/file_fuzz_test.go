package costcentre

import (
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func FuzzReadCSV(f *testing.F) {
	f.Add(header + "Diseño;007;2026-02-01;31.10.2026\nTotal;;\n")
	f.Add("sep=~\r\nTeam~Cost centre\r\n\"a\"\"b\"~4.71E+11\r\n\"open")
	f.Add("\xff\xfeT\x00e\x00a\x00m\x00,\x00")
	f.Fuzz(func(t *testing.T, text string) {
		mappings, err := readMappings(strings.NewReader(text), fileFormat{zone: time.UTC})
		if err != nil {
			require.Empty(t, mappings)
		}
		for _, m := range mappings {
			require.True(t, utf8.ValidString(m.Team+m.CostCentre), "%+v", m)
		}
		_, _ = resolve(mappings) // may refuse, but must not panic
	})
}
