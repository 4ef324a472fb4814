package export

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/gputoll/gputoll/costsvc/internal/spreadsheet"
	"github.com/gputoll/gputoll/costsvc/statement"
)

// focusTable presents the pools as an internal service that sells tokens or GPU-hours, in FOCUS 1.2.
//
// Every decimal has a point, because readers that guess a column's type take 5 for an integer.
func focusTable(s *statement.Statement) table {
	var charges []charge
	for _, l := range linesOf(s) {
		charges = append(charges, l.charges()...)
	}
	issuer := constant(text(cmp.Or(s.Issuer, "gputoll")))
	unitPrice := ifMetered(func(c charge) cell { return number(c.metered.price, ratePlaces) })
	billed := func(c charge) cell { return money(c.billed) }
	invoice := reference(s)
	if isFirstEdition(s) {
		invoice = text("gputoll-" + s.Month.String())
	}
	return tabulate(focusEdition(s, []column[charge]{
		// First, so that no row starts with a minus: read as one cell, it would be a formula.
		{"BillingCurrency", constant(text(s.Currency))},
		{"BilledCost", billed},
		{"BillingAccountId", issuer},
		{"BillingAccountName", issuer},
		{"BillingPeriodEnd", constant(instant(s.To.UTC()))},
		{"BillingPeriodStart", constant(instant(s.From.UTC()))},
		{"ChargeCategory", charge.category},
		{"ChargeClass", charge.class},
		{"ChargeDescription", charge.description},
		{"ChargeFrequency", charge.frequency},
		{"ChargePeriodEnd", func(c charge) cell { return instant(c.To.UTC()) }},
		{"ChargePeriodStart", func(c charge) cell { return instant(c.From.UTC()) }},
		{"CommitmentDiscountStatus", constant(cell{})},
		{"ConsumedQuantity", ifMetered(func(c charge) cell { return number(c.metered.consumed, 1) })},
		{"ConsumedUnit", ifMetered(func(c charge) cell { return text(c.metered.consumedUnit) })},
		{"ContractedCost", charge.listCost},
		{"ContractedUnitPrice", unitPrice},
		{"EffectiveCost", billed},
		{"HostProviderName", issuer},
		{"InvoiceId", constant(invoice)},
		{"InvoiceIssuerName", issuer},
		{"ListCost", charge.listCost},
		{"ListUnitPrice", unitPrice},
		{"PricingCategory", ifMetered(constant(text("Standard")))},
		{"PricingCurrency", constant(text(s.Currency))},
		{"PricingCurrencyContractedUnitPrice", unitPrice},
		{"PricingCurrencyEffectiveCost", billed},
		{"PricingCurrencyListUnitPrice", unitPrice},
		{"PricingQuantity", ifMetered(func(c charge) cell { return number(c.metered.priced, ratePlaces) })},
		{"PricingUnit", ifMetered(func(c charge) cell { return text(c.metered.pricingUnit) })},
		{"ProviderName", issuer},
		{"PublisherName", func(c charge) cell { return text(cmp.Or(c.Provider, issuer(c).text)) }},
		{"ResourceId", func(c charge) cell { return text(c.resourceID()) }},
		{"ResourceName", func(c charge) cell { return text(cmp.Or(c.Model, c.resourceID())) }},
		{"ResourceType", charge.resourceType},
		{"ServiceCategory", constant(text("AI and Machine Learning"))},
		{"ServiceName", constant(text("LLM Inference"))},
		{"ServiceProviderName", issuer},
		{"ServiceSubcategory", constant(text("Generative AI"))},
		{"SkuId", ifMetered(func(c charge) cell { return text(c.sku()) })},
		{"SkuMeter", ifMetered(func(c charge) cell { return text(c.meterName()) })},
		{"SkuPriceDetails", ifMetered(charge.priceDetails)},
		// A price id stands for one price, and a SKU's price can change within a month.
		{"SkuPriceId", ifMetered(func(c charge) cell { return text(c.sku() + "/" + c.metered.price.String()) })},
		{"SubAccountId", func(c charge) cell { return text(c.Team) }},
		{"SubAccountName", charge.subAccountName},
		{"Tags", func(c charge) cell { return c.tags(isFirstEdition(s)) }},
		{"x_Adjustment", func(c charge) cell { return text(c.Adjustment) }},
		{"x_Cause", func(c charge) cell { return text(c.Cause) }},
		{"x_CorrectsMonth", charge.correctsMonth},
		{"x_CostCentre", func(c charge) cell { return text(c.CostCentre) }},
		{"x_Estimate", charge.estimate},
		{"x_ExchangeRates", constant(exchangeRates(s))},
		{"x_GatewayCostUsd", func(c charge) cell { return optional(c.GatewayCostUSD, moneyPlaces) }},
		{"x_LineKind", func(c charge) cell { return text(c.subject()) }},
		{"x_Model", func(c charge) cell { return text(c.Model) }},
		{"x_Organization", func(c charge) cell { return text(c.Organization) }},
		{"x_Pool", func(c charge) cell { return text(c.Pool) }},
		{"x_TokenType", ifMetered(func(c charge) cell { return text(c.metered.tokenKind) })},
		{"x_UsdRate", func(c charge) cell { return optional(c.USDRate, ratePlaces) }},
	}), charges)
}

// focusEdition drops the columns that the statement's edition lacks. The first had two of FOCUS 1.3.
func focusEdition(s *statement.Statement, columns []column[charge]) []column[charge] {
	lacks := []string{"HostProviderName", "ServiceProviderName"}
	if isFirstEdition(s) {
		lacks = []string{
			"CommitmentDiscountStatus", "PricingCurrency", "PricingCurrencyContractedUnitPrice", "PricingCurrencyEffectiveCost", "PricingCurrencyListUnitPrice",
			"SkuMeter", "SkuPriceDetails", "x_Adjustment", "x_ExchangeRates", "x_GatewayCostUsd", "x_Organization", "x_UsdRate",
		}
	}
	return slices.DeleteFunc(columns, func(c column[charge]) bool { return slices.Contains(lacks, c.name) })
}

func constant(value cell) func(charge) cell { return func(charge) cell { return value } }

func ifMetered(value func(charge) cell) func(charge) cell {
	return func(c charge) cell {
		if c.metered == nil {
			return cell{}
		}
		return value(c)
	}
}

// category keeps Usage for tokens and GPU time: FOCUS wants a quantity and a SKU there, and idle cost has neither.
func (c charge) category() cell {
	switch {
	case c.metered != nil:
		return text("Usage")
	case c.subject() == statement.KindTrueUp:
		return text("Credit")
	default:
		return text("Adjustment")
	}
}

func (c charge) class() cell {
	if c.Kind != statement.KindCorrection {
		return cell{}
	}
	return text("Correction")
}

func (c charge) frequency() cell {
	switch {
	case c.metered != nil:
		return text("Usage-Based")
	case c.Kind == statement.KindIdle:
		return text("Recurring")
	default:
		return text("One-Time")
	}
}

func (c charge) description() cell {
	words := fmt.Sprintf("%s of %s", label(c.subject()), c.resourceID())
	switch {
	case c.subject() == statement.KindAdjustment:
		words = "Adjustment: " + c.Reason
	case c.metered == nil || c.subject() == statement.KindExternal:
	case c.GPUHours != nil:
		words += fmt.Sprintf(": GPU time for %d tokens", c.Total())
	default:
		words += ": " + strings.ReplaceAll(c.metered.tokenKind, "_", " ") + " tokens"
	}
	if c.Kind == statement.KindCorrection {
		words += fmt.Sprintf(" (correction of %s)", c.CorrectsMonth)
	}
	return text(words)
}

func (c charge) listCost() cell {
	if c.metered == nil {
		return money(c.billed)
	}
	return number(c.metered.cost(), moneyPlaces)
}

func (c charge) resourceID() string {
	owner := cmp.Or(c.Pool, c.Provider, string(c.subject()))
	if c.Model == "" {
		return owner
	}
	return owner + "/" + c.Model
}

func (c charge) resourceType() cell {
	switch {
	case c.subject() == statement.KindAdjustment && c.Pool == "":
		return text("Adjustment")
	case c.subject() == statement.KindExternal:
		return text("Provider Model")
	case c.Model == "":
		return text("GPU Pool")
	default:
		return text("Model Deployment")
	}
}

// meterName is what a metered charge pays for.
func (c charge) meterName() string {
	if c.subject() == statement.KindExternal {
		return "provider_cost"
	}
	return cmp.Or(c.metered.tokenKind, "gpu_time")
}

func (c charge) sku() string { return c.resourceID() + "/" + c.meterName() }

func (c charge) priceDetails() cell {
	return object(struct {
		Meter string `json:"x_Meter"`
		Model string `json:"x_Model,omitempty"`
	}{c.meterName(), cleaned(c.Model)})
}

func cleaned(name string) string { return spreadsheet.StripControls(text(name).text) }

// object takes a struct of strings, which always marshals.
func object[T any](fields T) cell {
	data, _ := json.Marshal(fields)
	return cell{kind: jsonCell, text: string(data)}
}

func (c charge) subAccountName() cell {
	if c.Team == "" {
		return cell{}
	}
	return text(cmp.Or(c.TeamAlias, c.Team))
}

// tags carry the names exactly, where their own columns may have gained an apostrophe.
// FOCUS wants a prefix on the tags that a provider defines.
func (c charge) tags(firstEdition bool) cell {
	if c.Team == "" && c.CostCentre == "" {
		return cell{}
	}
	if firstEdition {
		return object(struct {
			Team       string `json:"team,omitempty"`
			CostCentre string `json:"cost_centre,omitempty"`
		}{text(c.Team).text, text(c.CostCentre).text})
	}
	return object(struct {
		Team         string `json:"gputoll/team,omitempty"`
		CostCentre   string `json:"gputoll/cost_centre,omitempty"`
		Organization string `json:"gputoll/organization,omitempty"`
	}{cleaned(c.Team), cleaned(c.CostCentre), cleaned(c.Organization)})
}
