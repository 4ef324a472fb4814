package export_test

import (
	"bytes"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"

	"github.com/gputoll/gputoll/costsvc/export"
	"github.com/gputoll/gputoll/costsvc/statement"
)

func TestAMeasuredLineIsExportedInGPUHours(t *testing.T) {
	s := closedMonth(t)
	line := &s.Lines[0]
	line.Rates, line.GPUHours, line.PerGPUHour = nil, new(dec("770.887512345")), new(dec("4"))
	s.Pools[1].Rates = []statement.PoolRate{{From: s.From, To: s.To, Method: "still measuring", PerGPUHour: new(dec("1"))}}

	header, records := parse(t, render(t, s, export.CSV), ',')
	assert.Equal(t, csvHeader+",gpu_hours,per_gpu_hour", strings.Join(header, ","))
	assert.Equal(t, []string{"770.887512345", "4.000000", "", ""},
		[]string{records[0]["gpu_hours"], records[0]["per_gpu_hour"], records[0]["input_per_million"], records[1]["gpu_hours"]})

	header, records = parse(t, render(t, s, export.FOCUS), ',')
	assert.Empty(t, focusViolations(header, records))
	assert.Equal(t, sampleTotal, sum(records, "BilledCost"))
	assert.Equal(t, []string{"Usage", "GPU-Hours", "770.887512345", "3083.55", "h100/acme/llama-70b/gpu_time"},
		[]string{records[0]["ChargeCategory"], records[0]["PricingUnit"], records[0]["PricingQuantity"], records[0]["BilledCost"], records[0]["SkuId"]})

	book, err := excelize.OpenReader(bytes.NewReader(render(t, s, export.XLSX)))
	require.NoError(t, err)
	defer book.Close()
	rows, err := book.GetRows("Lines", excelize.Options{RawCellValue: true})
	require.NoError(t, err)
	assert.Equal(t, []string{"770.887512345", "4"}, rows[1][len(rows[0])-2:])
	rows, err = book.GetRows("Summary", excelize.Options{RawCellValue: true})
	require.NoError(t, err)
	var measuring []string
	for _, row := range rows {
		if len(row) > 0 && row[len(row)-1] == "still measuring" {
			measuring = row[4:]
		}
	}
	assert.Equal(t, []string{"", "", "", "", "", "", "1", "still measuring"}, measuring)
}
