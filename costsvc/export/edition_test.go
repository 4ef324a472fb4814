package export_test

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/export"
	"github.com/gputoll/gputoll/costsvc/statement"
)

func TestEveryExportHasProvidersAdjustmentsAndRates(t *testing.T) {
	s := bookedMonth(t)
	for _, c := range []struct {
		format              export.Format
		amount, kind, rates string
	}{{export.CSV, "amount", "kind", "exchange_rates"}, {export.FOCUS, "BilledCost", "x_LineKind", "x_ExchangeRates"}} {
		_, records := parse(t, render(t, s, c.format), ',')
		assert.Equal(t, bookedTotal, sum(records, c.amount))
		assert.Equal(t, "1 EUR = 1.08 USD from 2026-10-01", records[0][c.rates])
		var kinds []string
		for _, r := range records {
			kinds = append(kinds, r[c.kind])
		}
		assert.Subset(t, kinds, []string{"external", "adjustment", "transfer"})
	}
	assert.Subset(t, shown(t, open(t, s), "Summary"), [][]string{
		{"Revision", "2, which replaces revision 1"},
		{"Providers", "100.00"},
		{"Total", "8,269.10"},
		{"acme", "1,734.40", "0.00", "-100.00", "100.00", "-25.00", "-1.40", "1,708.00"},
		{"9000", "0.00", "0.00", "0.00", "0.00", "25.00", "0.00", "25.00"},
		{"Total", "4,826.08", "3,325.92", "-100.00", "100.00", "0.00", "117.10", "8,269.10"},
		{"USD", "1.080000", "2026-10-01", "2026-11-01"},
	})
}

func TestAnInvoiceIdHasOneSum(t *testing.T) {
	var ids []string
	for _, whole := range []*statement.Statement{closedMonth(t), bookedMonth(t)} {
		own, err := whole.ForTeam("support")
		require.NoError(t, err)
		for _, s := range []*statement.Statement{whole, own} {
			_, records := parse(t, render(t, s, export.FOCUS), ',')
			ids = append(ids, records[0]["InvoiceId"])
		}
	}
	assert.Equal(t, []string{"gputoll-2026-10", "gputoll-2026-10/support", "gputoll-2026-10-r2", "gputoll-2026-10-r2/support"}, ids)
}

func TestNamesLoseTheirControlCharacters(t *testing.T) {
	dirty, clean := named(t, "Łó\x00d\x1b\u009b\u202eź\r\nsud"), named(t, "Łódź sud")
	for _, format := range []export.Format{export.CSV, export.CSVEuropean, export.FOCUS, export.Journal} {
		assert.Equal(t, string(render(t, clean, format)), string(render(t, dirty, format)), format)
	}
	for _, sheet := range []string{"Summary", "Lines"} {
		assert.Equal(t, shown(t, open(t, clean), sheet), shown(t, open(t, dirty), sheet))
	}
}

// The digests are of what a32648d's package renders.
func TestAMonthClosedByTheFirstReleaseKeepsItsBytes(t *testing.T) {
	s := named(t, "a\x1b\nb")
	s.Revision, s.Team = 0, openMonth(t).Team
	var digests []string
	for _, format := range []export.Format{export.JSON, export.CSV, export.CSVEuropean, export.XLSX, export.FOCUS} {
		digests = append(digests, fmt.Sprintf("%.6x", sha256.Sum256(render(t, s, format))))
	}
	assert.Equal(t, "bf30b80ef3a2 356449beb92c 85a921d18972 3aacb3f0c211 ef0e0107dd3d", strings.Join(digests, " "))
}
