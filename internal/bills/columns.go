package bills

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/currency"

	"github.com/gputoll/gputoll/internal/tabular"
)

// columns are the places of what a bill says. One that the file lacks is -1.
type columns struct {
	focus bool
	// width ends after the last heading.
	width int
	// amountUnit is the currency's code or sign in the amount's heading.
	amountUnit string

	month, chargeEnd, amount, effective, currency          int
	category, class, pricing, commitment, commitmentStatus int
	pool, service, gpuHours, hours, gpus, skuDetails       int
	quantity, unit, pricingQuantity, pricingUnit           int
	resources, accounts, tags, skus                        []int
}

// The headings, as tabular.Headings spells them. Where a file has several, the earliest here wins.
var (
	amountHeadings   = strings.Fields("billedcost amount netamount cost totalcost total effectivecost")
	resourceHeadings = strings.Fields("resourceid resourcename resource instanceid instance")
	accountHeadings  = strings.Fields("subaccountid subaccountname account")
	tagHeadings      = strings.Fields("tags tag labels xlabels xtags")
	skuHeadings      = strings.Fields("chargedescription description instancetype sku skuid skumeter xusagetype xskumetername")

	currencyInHeading = regexp.MustCompile(`(?i)(?:\bin )?(\p{Sc}|(?:\b|_)[a-z]{3}\b)`)
)

func isHeader(r tabular.Row) bool {
	if r.Len() < 2 { // as is every row under the wrong separator
		return false
	}
	c := findColumns(r)
	return c.amount >= 0 && (c.focus || c.key() >= 0 || c.month >= 0)
}

func findColumns(header tabular.Row) columns {
	names, texts := header.Headings(), header.Texts()
	var c columns
	units := make([]string, len(names))
	for i, text := range texts {
		if text != "" {
			c.width = i + 1
		}
		if rest, unit := cutCurrency(text); unit != "" && slices.Contains(amountHeadings, tabular.Heading(rest)) {
			names[i], units[i] = tabular.Heading(rest), unit
		}
	}
	all := func(headings []string) (found []int) {
		for _, heading := range headings {
			if i := names.Find(heading); i >= 0 {
				found = append(found, i)
			}
		}
		return found
	}
	c.focus = names.Find("billedcost") >= 0 && names.Find("billingperiodstart", "chargeperiodstart") >= 0
	if c.amount = names.Find(amountHeadings...); c.amount >= 0 {
		c.amountUnit = units[c.amount]
	}
	c.month = names.Find("billingperiodstart", "month", "billingmonth", "billingperiod", "period", "chargeperiodstart", "date", "start", "startdate", "from")
	c.chargeEnd, c.effective, c.currency = names.Find("chargeperiodend"), names.Find("effectivecost"), names.Find("billingcurrency", "currency")
	c.category, c.class, c.pricing = names.Find("chargecategory", "category"), names.Find("chargeclass"), names.Find("pricingcategory")
	c.commitment, c.commitmentStatus = names.Find("commitmentdiscountid"), names.Find("commitmentdiscountstatus")
	c.pool, c.service = names.Find("pool", "poolname"), names.Find("servicename", "service")
	c.gpuHours, c.hours, c.gpus, c.skuDetails = names.Find("gpuhours"), names.Find("hours", "instancehours"), names.Find("gpus", "gpucount"), names.Find("skupricedetails")
	c.quantity, c.unit = names.Find("consumedquantity", "quantity"), names.Find("consumedunit", "unit")
	c.pricingQuantity, c.pricingUnit = names.Find("pricingquantity"), names.Find("pricingunit")
	c.resources, c.accounts, c.tags, c.skus = all(resourceHeadings), all(accountHeadings), all(tagHeadings), all(skuHeadings)
	return c
}

// cutCurrency takes the USD out of "Amount (USD)".
func cutCurrency(heading string) (rest, unit string) {
	rest = currencyInHeading.ReplaceAllStringFunc(heading, func(text string) string {
		found := strings.TrimPrefix(currencyInHeading.FindStringSubmatch(text)[1], "_")
		if _, err := currency.ParseISO(found); err != nil && isLetters(found) {
			return text
		}
		unit = found
		return ""
	})
	return rest, unit
}

// key is the column that says what a row is for.
func (c *columns) key() int {
	if c.pool >= 0 {
		return c.pool
	}
	return append(slices.Concat(c.resources, c.tags, c.accounts), -1)[0]
}

func (c *columns) numbers() []int {
	return []int{c.amount, c.effective, c.gpuHours, c.hours, c.quantity, c.pricingQuantity}
}

// check refuses a header that leaves open which column counts.
func (c *columns) check(header tabular.Row, options *Options) error {
	switch {
	case c.month < 0 && options.Month == "":
		return errors.New(`no column says the month: add one headed "Month", or use --month`)
	case c.key() < 0 && options.Pool == "":
		return errors.New(`no column says which pool a row is for: add one headed "Pool", "Resource" or "Tags", or use --pool`)
	}
	first := header.Cell(c.amount)
	wanted, _ := cutCurrency(first.Text)
	for i, text := range header.Texts() {
		if rest, _ := cutCurrency(text); i != c.amount && tabular.Heading(rest) == tabular.Heading(wanted) {
			return header.Cell(i).Errorf("%q and %q in %s both hold amounts: rename the column that does not count", text, first.Text, first.Name())
		}
	}
	return header.RefuseRepeats(slices.Concat(c.numbers(), c.resources, c.tags, []int{c.month, c.currency, c.pool, c.category})...)
}

// text is empty for a null, which exporters spell out.
func text(r tabular.Row, column int) string {
	if t := r.Cell(column).Text; !strings.EqualFold(t, "null") {
		return t
	}
	return ""
}

func isLetters(text string) bool {
	return strings.Trim(strings.ToLower(text), "abcdefghijklmnopqrstuvwxyz") == ""
}
