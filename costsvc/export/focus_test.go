package export_test

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/export"
	"github.com/gputoll/gputoll/costsvc/internal/spreadsheet"
)

func TestFOCUSFollowsTheColumnRules(t *testing.T) {
	for _, name := range hostileNames {
		header, records := parse(t, render(t, named(t, name), export.FOCUS), ',')
		assert.Empty(t, focusViolations(header, records), "%q", name)
		assert.Equal(t, sampleTotal, sum(records, "BilledCost"))
		var tags map[string]string
		require.NoError(t, json.Unmarshal([]byte(records[0]["Tags"]), &tags))
		assert.Equal(t, spreadsheet.StripControls(name), tags["gputoll/team"])
	}
	header, records := parse(t, render(t, bookedMonth(t), export.FOCUS), ',')
	assert.Empty(t, focusViolations(header, records))
	header, records = parse(t, render(t, openMonth(t), export.FOCUS), ',')
	assert.Empty(t, focusViolations(header, records))
	assert.Empty(t, records[0]["InvoiceId"])
}

func TestFOCUSRows(t *testing.T) {
	_, records := parse(t, render(t, closedMonth(t), export.FOCUS), ',')
	var got [][]string
	for _, r := range records {
		got = append(got, []string{r["x_LineKind"], r["ChargeCategory"], r["ChargeClass"], r["x_TokenType"], r["ListCost"], r["BilledCost"]})
	}
	assert.Equal(t, [][]string{
		{"usage", "Usage", "", "uncached_input", "1550.388", "1550.39"},
		{"usage", "Usage", "", "cached_input", "51.68", "51.68"},
		{"usage", "Usage", "", "output", "1481.481", "1481.48"},
	}, got[:3])
	assert.Equal(t, [][]string{
		{"true_up", "Credit", "", "", "-100.00", "-100.00"},
		{"idle", "Adjustment", "", "", "3297.12", "3297.12"},
		{"unmetered", "Adjustment", "", "", "28.80", "28.80"},
		{"usage", "Usage", "Correction", "uncached_input", "0.516796", "0.52"},
		{"usage", "Usage", "Correction", "output", "1.481481", "1.48"},
		{"idle", "Adjustment", "Correction", "", "118.50", "118.50"},
	}, got[len(got)-6:])
	correction := records[len(records)-1]
	assert.Equal(t, "2026-08-31T22:00:00Z", correction["ChargePeriodStart"])
	assert.Equal(t, "2026-09-30T22:00:00Z", correction["BillingPeriodStart"])
	assert.Equal(t, "2026-10-31T23:00:00Z", correction["BillingPeriodEnd"])
}

func TestTheFOCUSCheckCatchesBrokenFiles(t *testing.T) {
	data := render(t, closedMonth(t), export.FOCUS)
	for _, c := range []struct{ column, value, want string }{
		{"BilledCost", "", "BilledCost is null"},
		{"BilledCost", "1,50", "BilledCost is not allowed"},
		{"SkuId", "", "SkuId is null"},
		{"ChargeCategory", "Idle", "ChargeCategory is not allowed"},
		{"ChargePeriodStart", "2026-10-01T00:00:00+02:00", "ChargePeriodStart is not allowed"},
		{"ChargePeriodEnd", "2026-01-01T00:00:00Z", "ChargePeriod is no period"},
		{"ListCost", "1550.39", "ListCost is not price times quantity"},
		{"Tags", `{"a":{}}`, "Tags is no flat object"},
	} {
		header, records := parse(t, data, ',')
		records[0][c.column] = c.value
		assert.Equal(t, []string{c.want}, focusViolations(header, records))
	}
	header, _ := parse(t, data, ',')
	assert.Equal(t, []string{"BillingCurrency is missing"}, focusViolations(header[1:], nil))
	assert.Equal(t, []string{"BillingCurrency follows a custom column"}, focusViolations(slices.Concat(header[1:], header[:1]), nil))
	assert.Equal(t, []string{"Model is unknown"}, focusViolations(append(header, "Model"), nil))
}
