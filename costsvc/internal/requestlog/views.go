package requestlog

import (
	"fmt"
	"strings"

	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/match"
)

// View is a public name for a query. docs/sql.md describes the columns, which may be added to and not changed.
type View struct{ Name, Query string }

// selectList is the columns of a view.
type selectList []string

func (s *selectList) add(name, format string, args ...any) {
	*s = append(*s, fmt.Sprintf(format, args...)+` AS "`+name+`"`)
}

func (s *selectList) addFields(d *Dialect, fields []*Field) {
	for _, f := range fields {
		switch {
		case f.Name == "":
		case f.id != nil:
			s.add(f.Name, "%s", d.hexOrEmpty(f.Column, len(f.id(new(Row)))))
		case f.list != nil:
			s.add(f.Name, d.List, f.expression())
		default:
			s.add(f.Name, "%s", f.expression())
		}
	}
}

func (s *selectList) addCost(d *Dialect, cost string) {
	s.add("currency", "p.currency")
	s.add("cost", d.Money, cost, CostDecimals)
	s.add("cost_pico", "%s", cost)
}

func (s selectList) from(source string) string {
	return "SELECT " + strings.Join(s, ", ") + " FROM (" + source + ") AS r"
}

func (d *Dialect) hexOrEmpty(name string, size int) string {
	return fmt.Sprintf("CASE WHEN %s = %s THEN '' ELSE %s END", column(name), d.Bytes(strings.Repeat("\x00", size)), fmt.Sprintf(d.Hex, column(name)))
}

// Views returns the public views.
func (d *Dialect) Views() []View {
	priced := d.joinPrices("p")
	bothPriced := priced + otherColumns.Replace(d.joinPrices("o")) + " WHERE " + isRequest
	return []View{
		{"gputoll_request_log", d.requestColumns().from(d.Requests) + bothPriced},
		{"gputoll_usage_totals", d.totalColumns().from(d.Totals) + priced},
		{"gputoll_prices", d.priceColumns().from(d.Prices)},
	}
}

func (d *Dialect) joinPrices(as string) string {
	return " " + fmt.Sprintf(d.JoinPrices, d.Prices, as, join(`r."%" = `+as+`."%"`, SubjectFields, " AND "))
}

// rate is NULL also where a join found no price and, as ClickHouse does, filled in zeros.
func rate(name string) string { return rateIn("p", name) }

func rateIn(price, name string) string {
	return fmt.Sprintf("CASE WHEN %s.pricing = '%s' THEN nullif(%[1]s.%[3]s, %d) END", price, pricing.Priced, name, NoRate)
}

// costIn is NULL without a price, as the rate of input then is.
func costIn(price string) string {
	return costOf(func(term int) string {
		if term > outputTerm {
			return price + "." + terms[term].rate
		}
		return rateIn(price, terms[term].rate)
	})
}

// secondsOf is the GPU time that a cost pays for, and NULL unless the price is a measured one.
func secondsOf(cost, price string) string {
	return fmt.Sprintf("(%s) * 3.6e-3 / %s", cost, rateIn(price, "gpu_hour_rate"))
}

const nanoDecimals = 9

func (d *Dialect) requestColumns() (s selectList) {
	s.add("ended", "%s", d.Ended)
	s.add("started", d.Time, "r.started_ns")
	s.add("ended_ns", "r.ended_ns")
	for _, f := range Fields {
		if other := otherColumns.Replace(column(f.Column)); f.Name != "" && f.Summed && other != column(f.Column) {
			s.add(f.Name, "%s + %s", column(f.Column), other)
		} else {
			s.addFields(d, []*Field{f})
		}
	}
	// A spend-log row has no trace, and its key is no span id.
	s.add("span_id", "CASE WHEN %s = '' THEN '' ELSE %s END", d.hexOrEmpty("trace", len(Row{}.Trace)), d.hexOrEmpty("span", len(Row{}.Span)))
	s.add("duration_ms", "(r.ended_ns - r.started_ns) / 1e6")
	for _, phase := range []string{"queue", "first_token", "prefill", "decode"} {
		s.add(phase+"_ms", "nullif(r.%s_ns, 0) / 1e6", phase)
	}
	s.add("pool", "coalesce(p.pool, '')")
	s.add("prefill_pool", "CASE WHEN %s THEN coalesce(o.pool, '') ELSE '' END", isSplit)
	cost := costIn("p") + " + CASE WHEN " + isSplit + " THEN " + otherColumns.Replace(costIn("o")) + " ELSE 0 END"
	s.add("pricing", "CASE WHEN r.usage = '%s' THEN '%s' WHEN p.pricing = '%[2]s' AND (%s) IS NULL THEN '%s' ELSE nullif(p.pricing, '') END",
		match.UsageNone, pricing.Priced, cost, pricing.Unpriced)
	s.addCost(d, requestCost(cost))
	own, other := secondsOf(requestCost(costIn("p")), "p"), "CASE WHEN "+isSplit+" THEN "+otherColumns.Replace(secondsOf(costIn("o"), "o"))+" END"
	s.add("gpu_seconds", "coalesce(%s + coalesce(%s, 0), %[2]s)", own, other)
	s.add("gateway_cost_usd", d.Money, "nullif(r.gateway_nano_usd, 0)", nanoDecimals)
	return s
}

func (d *Dialect) totalColumns() (s selectList) {
	s.add("quarter", d.Time, "r.ended_ns")
	s.addFields(d, TotalFields)
	s.add("pool", "coalesce(p.pool, '')")
	s.add("pricing", "nullif(p.pricing, '')")
	s.add("unpriced_tokens", "CASE WHEN p.pricing = '%s' THEN 0 WHEN %s IS NULL THEN r.input_tokens + r.output_tokens WHEN %s IS NULL THEN r.output_tokens ELSE 0 END",
		pricing.External, rate("input_rate"), rate("output_rate"))
	cost := strings.Replace(costIn("p"), rate("output_rate"), "coalesce("+rate("output_rate")+", 0)", 1)
	s.addCost(d, cost)
	s.add("gpu_seconds", "%s", secondsOf(cost, "p"))
	s.add("external_cost_usd", d.Money, fmt.Sprintf("CASE WHEN p.pricing = '%s' THEN r.gateway_nano_usd END", pricing.External), nanoDecimals)
	return s
}

func (d *Dialect) priceColumns() (s selectList) {
	for _, f := range SubjectFields {
		if f.Name == "" {
			s.add(f.Column, "%s", f.expression())
		}
	}
	s.addFields(d, SubjectFields)
	s.add("valid_from", d.Time, "r.from_ns")
	s.add("valid_until", d.Time, fmt.Sprintf("nullif(r.until_ns, %d)", allTime.To))
	for _, name := range []string{"pool", "pricing", "currency"} {
		s.add(name, "%s", column(name))
	}
	for _, names := range [][2]string{{"input", "input"}, {"cached_input", "cached"}, {"output", "output"}} {
		s.add(names[0]+"_per_million", d.Money, fmt.Sprintf("CASE WHEN r.gpu_hour_rate = %d THEN nullif(r.%s_rate, %[1]d) END", NoRate, names[1]), rateDecimals)
	}
	s.add("per_gpu_hour", d.Money, fmt.Sprintf("nullif(r.gpu_hour_rate, %d)", NoRate), rateDecimals)
	return s
}
