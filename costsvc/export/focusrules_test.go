package export_test

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"
)

// The column rules of FOCUS 1.2. They share no code with the export.
var (
	neverNull = strings.Fields(`BilledCost EffectiveCost ListCost ContractedCost BillingPeriodStart BillingPeriodEnd
		ChargePeriodStart ChargePeriodEnd BillingAccountId BillingCurrency ChargeCategory InvoiceIssuerName ServiceCategory
		ServiceName ProviderName PublisherName ChargeFrequency ServiceSubcategory`)
	nullable    = strings.Fields(`PricingQuantity BillingAccountName ChargeClass ChargeDescription PricingUnit SkuMeter SkuPriceDetails CommitmentDiscountStatus`)
	conditional = strings.Fields(`InvoiceId ConsumedQuantity ConsumedUnit ListUnitPrice ContractedUnitPrice PricingCategory
		SkuId SkuPriceId ResourceId ResourceName ResourceType SubAccountId SubAccountName Tags
		PricingCurrency PricingCurrencyContractedUnitPrice PricingCurrencyEffectiveCost PricingCurrencyListUnitPrice`)
	setOnUsage = strings.Fields(`PricingQuantity PricingUnit ConsumedQuantity ConsumedUnit SkuId SkuMeter ListUnitPrice`)

	decimalFormat = regexp.MustCompile(`^-?\d+\.\d+$`)
	timeFormat    = regexp.MustCompile(`^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ$`)
	unitFormat    = regexp.MustCompile(`^((\d+ )?Tokens|GPU-Hours|Units|Requests)$`)
	customName    = regexp.MustCompile(`^x_[A-Z][A-Za-z0-9]*$`)
	formats       = map[string]*regexp.Regexp{
		"BilledCost": decimalFormat, "EffectiveCost": decimalFormat, "ListCost": decimalFormat, "ContractedCost": decimalFormat,
		"PricingQuantity": decimalFormat, "ConsumedQuantity": decimalFormat, "ListUnitPrice": decimalFormat, "ContractedUnitPrice": decimalFormat,
		"BillingPeriodStart": timeFormat, "BillingPeriodEnd": timeFormat, "ChargePeriodStart": timeFormat, "ChargePeriodEnd": timeFormat,
		"PricingUnit": unitFormat, "ConsumedUnit": unitFormat,
		"BillingCurrency":    regexp.MustCompile(`^[A-Z]{3}$`),
		"ChargeCategory":     regexp.MustCompile(`^(Usage|Purchase|Tax|Credit|Adjustment)$`),
		"ChargeClass":        regexp.MustCompile(`^Correction$`),
		"ChargeFrequency":    regexp.MustCompile(`^(One-Time|Recurring|Usage-Based)$`),
		"PricingCategory":    regexp.MustCompile(`^(Standard|Dynamic|Committed|Other)$`),
		"ServiceCategory":    regexp.MustCompile(`^AI and Machine Learning$`),
		"ServiceSubcategory": regexp.MustCompile(`^(AI Platforms|Bots|Generative AI|Machine Learning|Natural Language Processing)$`),
	}
)

func focusViolations(header []string, records []record) (found []string) {
	report := func(format string, args ...any) { found = append(found, fmt.Sprintf(format, args...)) }
	for _, name := range slices.Concat(neverNull, nullable) {
		if !slices.Contains(header, name) {
			report("%s is missing", name)
		}
	}
	custom := false
	for _, name := range header {
		switch {
		case customName.MatchString(name):
			custom = true
		case !slices.Contains(slices.Concat(neverNull, nullable, conditional), name):
			report("%s is unknown", name)
		case custom:
			report("%s follows a custom column", name)
		}
	}
	for _, r := range records {
		checkFocusRow(r, report)
	}
	return found
}

func checkFocusRow(r record, report func(string, ...any)) {
	required := neverNull
	if r["ChargeCategory"] == "Usage" && r["ChargeClass"] == "" {
		required = slices.Concat(neverNull, setOnUsage)
	}
	for _, name := range required {
		if r[name] == "" {
			report("%s is null", name)
		}
	}
	for name, format := range formats {
		if r[name] != "" && !format.MatchString(r[name]) {
			report("%s is not allowed", name)
		}
	}
	for _, period := range []string{"BillingPeriod", "ChargePeriod"} {
		start, startErr := time.Parse(time.RFC3339, r[period+"Start"])
		end, endErr := time.Parse(time.RFC3339, r[period+"End"])
		if startErr != nil || endErr != nil || !start.Before(end) {
			report("%s is no period", period)
		}
	}
	for _, basis := range []string{"List", "Contracted"} {
		price, quantity, cost := r[basis+"UnitPrice"], r["PricingQuantity"], r[basis+"Cost"]
		known := decimalFormat.MatchString(price) && decimalFormat.MatchString(quantity) && decimalFormat.MatchString(cost)
		if known && r["ChargeClass"] == "" && !dec(price).Mul(dec(quantity)).Equal(dec(cost)) {
			report("%sCost is not price times quantity", basis)
		}
	}
	var tags map[string]string
	if r["Tags"] != "" && json.Unmarshal([]byte(r["Tags"]), &tags) != nil {
		report("Tags is no flat object")
	}
}
