package export_test

import (
	"bytes"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"github.com/gputoll/gputoll/costsvc/export"
	"github.com/gputoll/gputoll/costsvc/internal/spreadsheet"
	"github.com/gputoll/gputoll/costsvc/statement"
)

func open(t *testing.T, s *statement.Statement) *excelize.File {
	t.Helper()
	file, err := excelize.OpenReader(bytes.NewReader(render(t, s, export.XLSX)))
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, file.Close()) })
	return file
}

// shown returns a sheet's rows as a reader sees them, without empty cells.
func shown(t *testing.T, file *excelize.File, sheet string) [][]string {
	t.Helper()
	rows, err := file.GetRows(sheet)
	require.NoError(t, err)
	for i, row := range rows {
		rows[i] = slices.DeleteFunc(row, func(s string) bool { return s == "" })
	}
	return rows
}

func TestSummary(t *testing.T) {
	file := open(t, closedMonth(t))
	assert.Equal(t, []string{"Summary", "Lines", "Unpriced", "External", "Method"}, file.GetSheetList())
	assert.Subset(t, shown(t, file, "Summary"), [][]string{
		{"Closed by", "marta"},
		{"Forced, because", "The lab's model is not charged."},
		{"Total", "8,172.50"},
		{"Total", "4,826.08", "3,325.92", "-100.00", "120.50", "8,172.50"},
		{"h100", "7,152.00", "7,152.00", "2,980.0", "3.0", "32.2%", "53.7%", "99.8%"},
		{"Unpriced tokens", "60,000", "See the sheet Unpriced."},
	})
	assert.Subset(t, shown(t, open(t, openMonth(t)), "Summary"), [][]string{
		{"Accrued up to", "2026-10-27 20:00"},
		{"The month has not ended."},
		{"Rounding", "-0.002687"},
		{"Forecast pool cost", "9,000.01"},
	})
}

func TestLinesHoldNumbersAndLocalDates(t *testing.T) {
	file := open(t, closedMonth(t))
	for at, want := range map[string]string{"G2": "3083.55", "G7": "-100", "H2": "46296", "I2": "46327", "K4": "50000000000", "K8": ""} {
		value, err := file.GetCellValue("Lines", at, excelize.Options{RawCellValue: true})
		require.NoError(t, err)
		assert.Equal(t, want, value, at)
		kind, err := file.GetCellType("Lines", at)
		require.NoError(t, err)
		assert.Equal(t, excelize.CellTypeUnset, kind, "%s: a cell without a type is a number", at)
	}
	panes, err := file.GetPanes("Lines")
	require.NoError(t, err)
	assert.True(t, panes.Freeze)
}

func TestNamesStayTextInTheWorkbook(t *testing.T) {
	for _, name := range hostileNames {
		file := open(t, named(t, name))
		value, err := file.GetCellValue("Lines", "C2")
		require.NoError(t, err)
		assert.Equal(t, spreadsheet.StripControls(name), value)
		kind, err := file.GetCellType("Lines", "C2")
		require.NoError(t, err)
		assert.Equal(t, excelize.CellTypeSharedString, kind)
	}
}

func TestEverySheetPrintsOnePageWide(t *testing.T) {
	file := open(t, closedMonth(t))
	for _, sheet := range file.GetSheetList() {
		props, err := file.GetSheetProps(sheet)
		require.NoError(t, err)
		assert.Equal(t, new(true), props.FitToPage, sheet)
	}
}
