package export

import (
	"cmp"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/gputoll/gputoll/costsvc/statement"
)

// focusTable presents the pools as an internal service that sells tokens or GPU-hours. It
// follows FOCUS 1.2 and adds the two provider columns of 1.3.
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
	return tabulate([]column[charge]{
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
		{"ConsumedQuantity", ifMetered(func(c charge) cell { return number(c.metered.consumed, 1) })},
		{"ConsumedUnit", ifMetered(func(c charge) cell { return text(c.metered.consumedUnit) })},
		{"ContractedCost", charge.listCost},
		{"ContractedUnitPrice", unitPrice},
		{"EffectiveCost", billed},
		{"HostProviderName", issuer},
		{"InvoiceId", constant(invoiceID(s))},
		{"InvoiceIssuerName", issuer},
		{"ListCost", charge.listCost},
		{"ListUnitPrice", unitPrice},
		{"PricingCategory", ifMetered(constant(text("Standard")))},
		{"PricingQuantity", ifMetered(func(c charge) cell { return number(c.metered.priced, ratePlaces) })},
		{"PricingUnit", ifMetered(func(c charge) cell { return text(c.metered.pricingUnit) })},
		{"ProviderName", issuer},
		{"PublisherName", issuer},
		{"ResourceId", func(c charge) cell { return text(c.resourceID()) }},
		{"ResourceName", func(c charge) cell { return text(cmp.Or(c.Model, c.Pool)) }},
		{"ResourceType", charge.resourceType},
		{"ServiceCategory", constant(text("AI and Machine Learning"))},
		{"ServiceName", constant(text("LLM Inference"))},
		{"ServiceProviderName", issuer},
		{"ServiceSubcategory", constant(text("Generative AI"))},
		{"SkuId", ifMetered(func(c charge) cell { return text(c.sku()) })},
		// A price id stands for one price, and a SKU's price can change within a month.
		{"SkuPriceId", ifMetered(func(c charge) cell { return text(c.sku() + "/" + c.metered.price.String()) })},
		{"SubAccountId", func(c charge) cell { return text(c.Team) }},
		{"SubAccountName", charge.subAccountName},
		{"Tags", charge.tags},
		{"x_Cause", func(c charge) cell { return text(c.Cause) }},
		{"x_CorrectsMonth", charge.correctsMonth},
		{"x_CostCentre", func(c charge) cell { return text(c.CostCentre) }},
		{"x_Estimate", charge.estimate},
		{"x_LineKind", func(c charge) cell { return text(c.subject()) }},
		{"x_Model", func(c charge) cell { return text(c.Model) }},
		{"x_Pool", func(c charge) cell { return text(c.Pool) }},
		{"x_TokenType", ifMetered(func(c charge) cell { return text(c.metered.tokenKind) })},
	}, charges)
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

// invoiceID is null while the amounts can still change.
func invoiceID(s *statement.Statement) cell {
	if s.Status != statement.Closed {
		return cell{}
	}
	return text("gputoll-" + s.Month.String())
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
	if c.metered != nil && c.GPUHours != nil {
		words += fmt.Sprintf(": GPU time for %d tokens", c.Total())
	} else if c.metered != nil {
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
	if c.Model == "" {
		return c.Pool
	}
	return c.Pool + "/" + c.Model
}

func (c charge) resourceType() cell {
	if c.Model == "" {
		return text("GPU Pool")
	}
	return text("Model Deployment")
}

func (c charge) sku() string { return c.resourceID() + "/" + cmp.Or(c.metered.tokenKind, "gpu_time") }

func (c charge) subAccountName() cell {
	if c.Team == "" {
		return cell{}
	}
	return text(cmp.Or(c.TeamAlias, c.Team))
}

// tags carry the names exactly, where their own columns may have gained an apostrophe.
func (c charge) tags() cell {
	if c.Team == "" && c.CostCentre == "" {
		return cell{}
	}
	object, _ := json.Marshal(struct { // strings always marshal
		Team       string `json:"team,omitempty"`
		CostCentre string `json:"cost_centre,omitempty"`
	}{text(c.Team).text, text(c.CostCentre).text})
	return cell{kind: jsonCell, text: string(object)}
}
