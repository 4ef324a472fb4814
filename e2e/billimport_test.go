package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/statement"
)

func TestAControllerImportsACloudsExport(t *testing.T) {
	t.Parallel()
	const (
		spotPool = `
  - {name: spot, from: 2026-10-01, gpus: 8, cost_per_gpu_hour: 1, models: [s], price_per_million: {input: 1, output: 1}}
bills:
  rules: [{pool: main, resources: ["i-main*"]}]
  gpus: [{sku: "*p5.48xlarge*", gpus: 8}]
`
		export = `BillingPeriodStart,BillingCurrency,ChargeCategory,BilledCost,ConsumedQuantity,ConsumedUnit,ChargeDescription,ServiceName,ResourceId,Tags
2026-10-01T00:00:00Z,USD,Usage,7700,,,Reservation,EC2,i-main-1,
2026-10-01T00:00:00Z,USD,Usage,2200.00,100,Hours,p5.48xlarge spot,EC2,i-2,"{""pool"": ""spot""}"
2026-10-01T00:00:00Z,USD,Usage,41.50,9,GB,Storage,S3,bucket,
`
	)
	centres := writeFile(t, "centres.csv", "Team;Cost centre\na;\xa3\xf3d\x9f\n")
	s := newStack(t, setup{extra: testPool + spotPool + "cost_centres: {file: " + centres + "}"})
	trail := func() int {
		audit, err := s.client.Audit(t.Context(), "")
		require.NoError(t, err)
		return len(audit.Events)
	}
	file := writeFile(t, "focus.csv", export)

	preview := s.cli(t, "bill", "import", file, "--dry-run")
	assert.Regexp(t, `2026-10 +spot +1 +USD 2200.00 +1.1 +EUR 2000.00 +800 +2.5000`, preview)
	assert.Regexp(t, `no rule or tag gives it a pool +S3 +row 4 +1 +USD 41.50`, preview)
	for message, files := range map[string][]string{
		`cell D3: "2200.oo" is not a number`: {writeFile(t, "bad.csv", strings.Replace(export, "2200.00", "2200.oo", 1))},
		`2026-09 has no pool named "spot"`:   {writeFile(t, "early.csv", "Month,Pool,Amount\n2026-08,main,1\n2026-09,spot,1\n")},
		`no row counts for a pool`:           {writeFile(t, "other.csv", "Month,Resource,Amount\n2026-10,db,1\n")},
		`have the same content`:              {file, writeFile(t, "copy.csv", export)},
	} {
		refusal, err := gputoll(t, append([]string{"bill", "import", "--config", s.configFile}, files...)...)
		require.Error(t, err)
		assert.Contains(t, refusal, message)
	}
	assert.Zero(t, trail())

	assert.Contains(t, s.cli(t, "bill", "import", file), "Recorded.")
	assert.Contains(t, s.cli(t, "bill", "import", writeFile(t, "renamed.csv", export)), "nothing changed")
	assert.Equal(t, 1, trail())
	var month statement.Statement
	require.NoError(t, json.Unmarshal([]byte(s.cli(t, "statement", "2026-10", "--json")), &month))
	assert.Equal(t, "9000.00", month.Total.String())
	assert.Equal(t, "800", month.Pools[1].GPUHours.String())

	const doubt = `These names depend on that: "£ódŸ"`
	assert.Contains(t, s.cli(t, "validate"), doubt)
	assert.Contains(t, s.cli(t, "close", "2026-10", "--force", "a test"), doubt)

	corrected := s.cli(t, "bill", "import", writeFile(t, "credit.csv", export+"2026-10-01T00:00:00Z,USD,Credit,-110,,,Refund,EC2,i-main-1,\n"))
	assert.Contains(t, corrected, "this replaces pool main: EUR 7000.00")
	assert.Contains(t, corrected, "2026-10 is closed")
	require.NoError(t, json.Unmarshal([]byte(s.cli(t, "statement", "2026-11", "--json")), &month))
	assert.Equal(t, "-100.00", month.Corrections.String())
}
