package tabular

import (
	"bytes"
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"
)

func TestASmallWorkbookThatSpansTooManyCellsIsRefused(t *testing.T) {
	book := excelize.NewFile()
	sheet, err := book.NewStreamWriter("Sheet1")
	require.NoError(t, err)
	for row := range 200 {
		require.NoError(t, sheet.SetRow(fmt.Sprint("XFD", row+1), []any{"x"}))
	}
	require.NoError(t, sheet.Flush())
	data, err := book.WriteToBuffer()
	require.NoError(t, err)
	_, err = Open(bytes.NewReader(data.Bytes()), Encoding{}, func(Row) bool { return true })
	require.ErrorContains(t, err, "limit of 2 million cells")
}
