package bills

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/shopspring/decimal"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/xuri/excelize/v2"
	"golang.org/x/text/encoding/unicode"
)

func read(options Options, texts ...string) (*Bill, error) {
	options.Pools = []string{"h100", "spot"}
	var files []File
	for i, text := range texts {
		files = append(files, File{fmt.Sprintf("%d.csv", i+1), strings.NewReader(text)})
	}
	return Read(files, options)
}

// summary has a line for each charge and then for each omission.
func summary(t *testing.T, options Options, texts ...string) (lines []string) {
	t.Helper()
	b, err := read(options, texts...)
	require.NoError(t, err)
	for _, c := range b.Charges {
		lines = append(lines, fmt.Sprintf("%s %s %s %s %v", c.Month, c.Pool, c.Currency, c.Amount, c.GPUHours))
	}
	for _, o := range b.LeftOut {
		lines = append(lines, fmt.Sprintf("%s %s: %s: %s", o.Month, o.Amount, o.Reason, o.What))
	}
	return lines
}

func gzipped(text string) string {
	var packed bytes.Buffer
	w := gzip.NewWriter(&packed)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return packed.String()
}

const (
	focusHeader = "BillingPeriodStart,ChargePeriodEnd,BillingCurrency,ChargeCategory,ChargeClass,BilledCost,EffectiveCost,CommitmentDiscountStatus," +
		"ConsumedQuantity,ConsumedUnit,ChargeDescription,ServiceName,ResourceId,Tags\n"
	october  = "2026-10-01T00:00:00.000Z,2026-11-01T00:00:00.000Z,USD,"
	november = "2026-11-01T00:00:00.000Z,2026-11-10T00:00:00.000Z,USD,"
	spotTag  = `"{""user:Pool"": ""Spot"", ""replicas"": 2}"`

	aws = focusHeader +
		october + "Usage,,300.004,300.004,,10,Hours,p5.48xlarge Spot Instance-hour,EC2,i-1," + spotTag + "\n" +
		october + "Usage,NULL,30.004,30.004,NULL,1800,Seconds,p5.48xlarge Spot Instance-hour,EC2,i-1," + spotTag + "\n" +
		october + "Usage,,5E-1,5E-1,,100,Hrs,Public IPv4 address,VPC,eni-1," + spotTag + "\n" +
		october + "Usage,,8,8,,100,GB-Months,gp3,EC2,vol-1," + spotTag + "\n" +
		october + "Credit,,-20,-20,,,,Promotion,EC2,i-1," + spotTag + "\n" +
		october + "Credit,,-7,-7,,,,Promotion,EC2,,\n" +
		october + "Tax,,60,60,,,,VAT,EC2,i-1," + spotTag + "\n" +
		october + "Purchase,,12000,0,,,,Savings plan,Savings Plans,arn:savingsplan/1,{}\n" +
		october + "Usage,,0,900,Used,20,Hours,p5.48xlarge On Demand,EC2,i-RESERVED-1,NULL\n" +
		october + "Usage,,0,100,Unused,,,Unused commitment,Savings Plans,arn:savingsplan/1,\n" +
		october + "Usage,,41,41,,5,GB,Storage,S3,bucket,\n" +
		october + `Usage,,3,3,,1,Hours,m5.large,EC2,i-2,"{""pool"": ""web""}"` + "\n" +
		november + "Usage,,90,90,,3,Hours,p5.48xlarge Spot Instance-hour,EC2,i-1," + spotTag + "\n" +
		november + "Usage,Correction,-30,-30,,-1,Hours,p5.48xlarge Spot Instance-hour,EC2,i-1," + spotTag + "\n"
)

func awsOptions() Options {
	return Options{Config: Config{
		Rules: []Rule{{Pool: "h100", Resources: []string{"i-reserved-*", "*savingsplan/1"}}},
		GPUs:  []SKU{{"*p5.48xlarge*", new(decimal.NewFromInt(8))}},
	}}
}

func TestAnAWSExport(t *testing.T) {
	want := []string{
		"2026-10 h100 USD 1000 160", "2026-10 spot USD 318.51 84", "2026-11 spot USD 60 24",
		"2026-10 11000: commitments: paid, less what was used: h100", "2026-10 60: tax: ", "2026-10 41: no rule or tag gives it a pool: S3",
		"2026-10 -7: no rule or tag gives it a pool: EC2 (credit)", "2026-10 3: the tag pool=web names no pool: EC2",
	}
	options := awsOptions()
	assert.Equal(t, want, summary(t, options, aws))
	assert.Equal(t, want, summary(t, options, gzipped(aws)))
	cut := strings.Index(aws, october+"Tax")
	assert.Equal(t, want, summary(t, options, aws[:cut], focusHeader, gzipped(focusHeader+aws[cut:])))

	b, err := read(options, aws)
	require.NoError(t, err)
	require.Len(t, b.Notes, 2)
	assert.Contains(t, b.Notes[0], "The usage of 2026-11 ends on 2026-11-10")
	assert.Contains(t, b.Notes[1], `they had: "Public IPv4 address". Add`)

	options.Tax, options.Commitments, options.Month = "include", "billed", "2026-10"
	assert.Equal(t, []string{"2026-10 h100 USD 12000 160", "2026-10 spot USD 378.51 84", "2026-11 60: another month: "}, summary(t, options, aws)[:3])
}

func TestAzureAndGoogleExports(t *testing.T) {
	const azure = "\ufeffBilledCost,BillingCurrency,BillingPeriodStart,ChargeCategory,PricingQuantity,PricingUnit,ResourceId,SkuPriceDetails,Tags\r\n" +
		`1.234,EUR,2026-10-01T00:00Z,Usage,0.5,10 Hours,/subscriptions/1/resourceGroups/GPU-RG/vm1,"{""GpuCount"": 4}",` + "\r\n"
	assert.Equal(t, []string{"2026-10 h100 EUR 1.23 20"},
		summary(t, Options{Config: Config{Rules: []Rule{{Pool: "h100", Resources: []string{"*/resourcegroups/gpu-rg/*"}}}}}, azure))

	const labels = `,"[{""key"": ""goog-k8s-node-pool-name"", ""value"": ""l4-spot""}]"` + "\n"
	const google = "BillingPeriodStart,BilledCost,BillingCurrency,ChargeCategory,ConsumedQuantity,ConsumedUnit,ChargeDescription,SubAccountId,x_Labels\n" +
		"2026-10-01 07:00:00 UTC,10,CHF,usage,7200,seconds,Nvidia L4 GPU attached to Spot VMs,ml-prod" + labels +
		"2026-09-30 22:00:00+00,2,CHF,usage,86400,seconds,G2 Instance Core,ml-prod" + labels +
		"2026-10-01 07:00:00 UTC,5,CHF,usage,7200,seconds,Nvidia L4 GPU attached to Spot VMs,ml-test" + labels
	assert.Equal(t, []string{"2026-10 spot CHF 12 2", "2026-10 5: no rule or tag gives it a pool: "}, summary(t, Options{Config: Config{
		Rules: []Rule{{Pool: "spot", Accounts: []string{"ml-prod"}, Tags: map[string]string{"goog-k8s-node-pool-name": "l4-*"}}},
		GPUs:  []SKU{{"nvidia l4 gpu*", new(decimal.NewFromInt(1))}},
	}}, google))
}

func TestASimpleTableAsPeopleSaveIt(t *testing.T) {
	data, err := os.ReadFile("../../examples/bill.csv")
	require.NoError(t, err)
	plain := string(data)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(plain, ",", "\t"))
	require.NoError(t, err)
	book := excelize.NewFile()
	for i, row := range [][]any{{"Month", "Pool", "Amount", "Currency", "GPU hours"}, {"2026-10", "h100", 7312.4, "EUR", 2976}, {"2026-10", "spot", 1800, "USD", 1210.5}} {
		require.NoError(t, book.SetSheetRow("Sheet1", fmt.Sprint("A", i+1), &row))
	}
	workbook, err := book.WriteToBuffer()
	require.NoError(t, err)

	for name, text := range map[string]string{
		"plain":          plain,
		"BOM and CRLF":   "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"UTF-16":         utf16,
		"workbook":       workbook.String(),
		"German":         strings.NewReplacer(",", ";", "7312.40", "7.312,40", "2976", "2.976", ".", ",", "2026-10", "01.10.2026").Replace(plain),
		"spaces, case":   strings.ToUpper(strings.ReplaceAll(plain, ",", " , ")),
		"title, total":   "Bills of October\n\n" + strings.ReplaceAll(plain, "\n", "\n\n") + "Total,,9112.40,,\n",
		"trailing comma": strings.Replace(strings.ReplaceAll(plain, "\n", ",\n"), "hours,", "hours", 1),
		"signs":          "pool;month;cost;hours;gpus\nh100;Oct 2026;€7,312.40;744;4\nspot;10/2026;USD 1,840.25;1210.5;1\nspot;2026-10-31;(US$40.25);;\n",
	} {
		assert.Equal(t, []string{"2026-10 h100 EUR 7312.4 2976", "2026-10 spot USD 1800 1210.5"}, summary(t, Options{}, text), name)
	}
}

func TestWhatAFileLacksCanBeGiven(t *testing.T) {
	for _, heading := range []string{"Amount (USD)", "amount_usd", "Cost in USD", "USD total"} {
		assert.Equal(t, []string{"2026-10 spot USD 5 <nil>"}, summary(t, Options{Month: "2026-10"}, "Pool,"+heading+"\nspot,5\nTotal,5\n"), heading)
	}
	assert.Equal(t, []string{"2026-10 spot CAD 1234 <nil>"},
		summary(t, Options{Pool: "spot", Currency: "cad", Config: Config{Decimal: "comma"}}, "Date;Amount\n2026-10-05 14:30;$1.234\nTotal;$1.234\n"))
	assert.Equal(t, []string{"2026-10 spot  5 <nil>", "2026-10 1: no rule or tag gives it a pool: db"},
		summary(t, Options{Config: Config{PoolTag: "gpu"}}, "Month,Resource,Tags,Amount\n2026-10,node,env=prod;gpu=spot,5\n2026-10,db,,1\n"))
}

func TestHoursThatAreUnknownAreNamed(t *testing.T) {
	b, err := read(Options{}, "Month,Pool,Amount,Hours,GPUs,SKU\n2026-10,spot,9,2,8,\n2026-10,spot,-1,,,\n2026-10,spot,5,,,\n2026-10,spot,1,1,,cheap\n2026-10,spot,7,1,,dear\n")
	require.NoError(t, err)
	assert.Equal(t, "16", b.Charges[0].GPUHours.String())
	require.Len(t, b.Notes, 2)
	assert.Contains(t, b.Notes[0], "may be too few: row 4.")
	assert.Contains(t, b.Notes[1], `they had: "dear", "cheap". Add`)
}

func TestRefusalsNameTheRowAndTheCause(t *testing.T) {
	const header = "Month,Pool,Amount,Currency\n2026-09,h100,1,EUR\n"
	packed := gzipped(aws)
	for message, text := range map[string]string{
		`cell C3: "abc" is not a number`:                header + "2026-10,h100,abc,EUR\n",
		`cell C3: "Amount" is empty`:                    header + "2026-10,h100,,EUR\n",
		`cell C3: "1.234" can be 1.234 or 1234`:         strings.ReplaceAll(header, ",", ";") + "2026-10;h100;1.234;EUR\n",
		`cell C3: "1e15" has more than 12 digits`:       header + "2026-10,h100,1e15,EUR\n",
		`cell E3: "EUR" stands under no heading`:        header + "2026-10,h100,7312,40,EUR\n",
		`cell C2: 7,312.40 may be one amount`:           "Month,Pool,Amount,GPU hours\n2026-10,h100,7,312.40,\n",
		`cell B3: there is no pool named "a100"`:        header + "2026-10,a100,1,EUR\n",
		`cell B3: the pool is empty`:                    header + "2026-10,,1,EUR\n",
		`cell A3: "2026-13" is not a whole day`:         header + "2026-13,h100,1,EUR\n",
		`cell A3: "" is not a month`:                    header + ",h100,1,EUR\n",
		`cell A3: "01/10/2026" can be 1 October`:        header + "01/10/2026,h100,1,EUR\n",
		`cell D3: "Euros" is not a currency`:            header + "2026-10,h100,1,Euros\n",
		`cell D3: the currency is empty`:                header + "2026-10,h100,1,\n",
		`cell C3: "$1" is not in the currency of "EUR"`: header + "2026-10,h100,$1,EUR\n",
		`cell C2: "$1" can be in USD or CAD`:            "Month,Pool,Amount\n2026-10,h100,$1\n",
		`cell D2: "-1" is below zero`:                   "Month,Pool,Amount,GPU hours\n2026-10,h100,1,-1\n",
		`row 3 is in USD, and row 2 in EUR`:             header + "2026-09,h100,1,USD\n",
		`comes to -5.00 in 2026-10, from row 3`:         header + "2026-10,h100,-5,EUR\n",
		`cell D1: "Amount (EUR)" and "Amount (USD)"`:    "Month,Pool,Amount (USD),Amount (EUR)\n2026-10,h100,1,1\n",
		`cell N2: "{\"pool\":" is not tags`:             focusHeader + october + `Usage,,1,1,,,,,,,"{""pool"":"` + "\n",
		`row 2 has 6 cells for 14 headings`:             focusHeader + october + "Usage,,30",
		`damaged or cut short`:                          packed[:len(packed)-20],
		`no column says the month`:                      "Pool,Amount\nh100,1\n",
		`no column says which pool`:                     "Month,Amount\n2026-10,1\n",
		`no rows below the headings`:                    focusHeader,
		`no row has the headings of a bill`:             "",
		`this is a Parquet file`:                        "PAR1",
	} {
		b, err := read(Options{}, text)
		assert.Nil(t, b)
		assert.ErrorContains(t, err, message)
	}
}

func TestCountedAndLeftOutSumToWhatIsBilled(t *testing.T) {
	random := rand.New(rand.NewPCG(13, 1))
	pick := func(texts ...string) string { return texts[random.IntN(len(texts))] }
	export, billed := []string{focusHeader}, decimal.Zero
	for i := range 3000 {
		amount := decimal.New(random.Int64N(1e5)-1e3, -2)
		billed = billed.Add(amount)
		export = append(export, fmt.Sprintf("%s%s,,%s,%d,%s,1,Hours,,service %d,%s,%s\n", pick(october, november), pick("Usage", "Tax", "Credit", "Purchase"),
			amount, random.IntN(3), pick("", "Used"), i, pick("i-reserved-1", "i-2"), pick(spotTag, "")))
	}
	b, err := read(awsOptions(), strings.Join(export, ""))
	require.NoError(t, err)
	assert.Equal(t, billed.String(), b.Billed["USD"].String())
	assert.Len(t, b.LeftOut, maxOmissions+1)
	for _, c := range b.Charges {
		billed = billed.Sub(c.Amount)
	}
	for _, o := range b.LeftOut {
		billed = billed.Sub(o.Amount)
	}
	assert.Equal(t, "0", billed.String())
}

func BenchmarkRead(b *testing.B) {
	export := focusHeader + strings.Repeat(strings.TrimPrefix(aws, focusHeader), 5000)
	b.SetBytes(int64(len(export)))
	for b.Loop() {
		_, err := read(awsOptions(), export)
		require.NoError(b, err)
	}
}
