package export_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gputoll/gputoll/costsvc/export"
	"github.com/gputoll/gputoll/costsvc/statement"
)

const csvHeader = "month,status,currency,kind,pool,team,team_alias,cost_centre,model,amount,cause,estimate,from,to,requests," +
	"uncached_input_tokens,cached_input_tokens,output_tokens,input_per_million,cached_input_per_million,output_per_million,corrects_month,corrects_kind"

func TestCSVHasOneRowPerLine(t *testing.T) {
	s := closedMonth(t)
	data := render(t, s, export.CSV)
	_, records := parse(t, data, ',')
	assert.Len(t, records, len(s.Lines))
	assert.Equal(t, sampleTotal, sum(records, "amount"))
	const october = "2026-10-01T00:00:00+02:00,2026-11-01T00:00:00+01:00"
	rows := strings.Split(string(data), "\n")
	assert.Equal(t, "2026-10,closed,EUR,usage,l4,support,,4200,acme/embed,1000.00,,false,"+october+",9000000,50000000000,0,0,0.020000,0.002000,,,", rows[3])
	assert.Equal(t, "2026-10,closed,EUR,true_up,l4,support,,4200,,-100.00,,false,"+october+",,,,,,,,,", rows[6])
	assert.Empty(t, records[4]["requests"], "a shortfall's requests are unknown")
	assert.Equal(t, "2026-09", records[8]["corrects_month"])
}

func TestCSVColumnsDoNotDependOnTheData(t *testing.T) {
	s := closedMonth(t)
	withTeam, without := s.Lines[1], s.Lines[3]
	for _, lines := range [][]statement.Line{nil, {without}, {without, withTeam}} {
		s.Lines = lines
		header, records := parse(t, render(t, s, export.CSV), ',')
		assert.Equal(t, csvHeader, strings.Join(header, ","))
		assert.Len(t, records, len(lines))
	}
}

func TestEuropeanCSV(t *testing.T) {
	data := render(t, named(t, "llama-3.1"), export.CSVEuropean)
	assert.True(t, strings.HasPrefix(string(data), "\ufeff"+strings.ReplaceAll(csvHeader, ",", ";")+"\r\n"))
	_, records := parse(t, data, ';')
	assert.Equal(t, sampleTotal, sum(records, "amount"))
	assert.Equal(t, "-100,00", records[5]["amount"])
	assert.Equal(t, "0,051680", records[0]["cached_input_per_million"])
	assert.Equal(t, "llama-3.1", records[0]["model"], "a point in text stays")
}

func TestNamesNeverBecomeFormulas(t *testing.T) {
	formula := regexp.MustCompile(`^[\s\x{a0}]*[=+\-@\t\r]`)
	negative := regexp.MustCompile(`^-\d+[.,]\d+$`)
	for format, separators := range map[export.Format][2]rune{export.CSV: {',', ';'}, export.CSVEuropean: {';', ','}, export.FOCUS: {',', ';'}, export.Journal: {',', ';'}} {
		for _, name := range hostileNames {
			data := render(t, named(t, name), format)
			_, records := parse(t, data, separators[0])
			for _, r := range records {
				for column, field := range r {
					assert.False(t, formula.MatchString(field) && !negative.MatchString(field), "%s: %s is %q", format, column, field)
				}
			}
			// As read by a spreadsheet that expects the other separator.
			for _, field := range strings.FieldsFunc(string(data), func(r rune) bool { return r == separators[1] || r == '\n' }) {
				assert.NotRegexp(t, formula, strings.TrimLeft(field, `"`), "%s with %q", format, name)
			}
		}
	}
}
