package export_test

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/export"
	"github.com/gputoll/gputoll/costsvc/statement"
)

func TestAStoredStatementGivesTheSameBytes(t *testing.T) {
	for _, s := range []*statement.Statement{closedMonth(t), openMonth(t), bookedMonth(t), {Month: closedMonth(t).Month}} {
		var stored statement.Statement
		require.NoError(t, json.Unmarshal(render(t, s, export.JSON), &stored))
		for _, format := range export.Formats {
			want := render(t, s, format)
			for range 5 { // map order differs from run to run
				assert.True(t, bytes.Equal(want, render(t, &stored, format)), format)
			}
		}
	}
}

func TestJSONIsTheIndentedStatement(t *testing.T) {
	s := closedMonth(t)
	want, err := json.MarshalIndent(s, "", "  ")
	require.NoError(t, err)
	assert.Equal(t, string(want)+"\n", string(render(t, s, export.JSON)))
}

func TestFormatNames(t *testing.T) {
	var extensions []string
	for _, format := range export.Formats {
		parsed, err := export.ParseFormat(string(format))
		require.NoError(t, err)
		extensions = append(extensions, parsed.Extension())
	}
	assert.Equal(t, []string{".json", ".csv", ".eu.csv", ".xlsx", ".focus.csv", ".journal.csv"}, extensions)
	_, err := export.ParseFormat("pdf")
	require.EqualError(t, err, `unknown format "pdf": use one of json, csv, csv-eu, xlsx, focus, journal`)
	_, err = export.Render(closedMonth(t), "pdf")
	require.Error(t, err)
}
