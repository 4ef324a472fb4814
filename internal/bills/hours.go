package bills

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/internal/tabular"
)

// timeUnit matches Hours, Hrs, "100 Hours", GPU-Hours and seconds, but neither GB-Hours nor vCPU-Hours.
var timeUnit = regexp.MustCompile(`(?i)^(\d{1,6} )?(gpu[- ]?|instance[- ]?)?(?:(h|hrs?|hours?)|(minutes?)|s|seconds?)$`)

var secondsPerHour = decimal.NewFromInt(3600)

// gpuSeconds returns nil for a row that is not of GPUs' time. uncounted is set where it is time, of an unknown number of GPUs.
func (s *sheet) gpuSeconds(r tabular.Row) (seconds *decimal.Decimal, uncounted bool, err error) {
	column, unit := s.quantity, text(r, s.unit)
	switch {
	case text(r, s.gpuHours) != "":
		column, unit = s.gpuHours, "gpu-hours"
	case text(r, s.hours) != "":
		column, unit = s.hours, "hours"
	case text(r, column) == "":
		column, unit = s.pricingQuantity, text(r, s.pricingUnit)
	}
	found := timeUnit.FindStringSubmatch(unit)
	if found == nil || text(r, column) == "" {
		return nil, false, nil
	}
	quantity, err := s.count(r.Cell(column))
	if err != nil {
		return nil, false, err
	}
	quantity = quantity.Mul(decimal.RequireFromString(cmp.Or(strings.TrimSpace(found[1]), "1")))
	if found[3] != "" {
		quantity = quantity.Mul(secondsPerHour)
	} else if found[4] != "" {
		quantity = quantity.Mul(decimal.NewFromInt(60))
	}
	if strings.HasPrefix(strings.ToLower(found[2]), "gpu") {
		return &quantity, false, nil
	}
	gpus, err := s.gpusOf(r)
	if gpus == nil || gpus.IsZero() || err != nil {
		return nil, gpus == nil, err
	}
	return new(quantity.Mul(*gpus)), false, nil
}

// gpusOf returns how many GPUs a row's instance has, or nil where nothing says.
func (s *sheet) gpusOf(r tabular.Row) (*decimal.Decimal, error) {
	if text(r, s.gpus) != "" {
		gpus, err := s.count(r.Cell(s.gpus))
		return &gpus, err
	}
	for _, sku := range s.options.GPUs {
		if fits([]string{sku.Pattern}, r, s.skus) {
			return sku.GPUs, nil
		}
	}
	// FOCUS 1.2 names this property. Details that lack it, or are not JSON, leave the count unknown.
	var details struct{ GpuCount json.Number }
	if written := text(r, s.skuDetails); strings.Contains(written, "GpuCount") && json.Unmarshal([]byte(written), &details) == nil && plainCount.MatchString(string(details.GpuCount)) {
		return new(decimal.RequireFromString(string(details.GpuCount))), nil
	}
	return nil, nil
}

var plainCount = regexp.MustCompile(`^\d{1,6}(\.\d{1,20})?$`)

// count reads a quantity. Only a cloud takes hours back.
func (s *sheet) count(c tabular.Cell) (decimal.Decimal, error) {
	n, err := s.number(c)
	if err == nil && n.Value.IsNegative() && !s.focus {
		err = c.Errorf("%q is below zero, which %q cannot be", c.Text, s.Header.Cell(c.Column).Text)
	}
	return n.Value, err
}

func (s *sheet) sku(r tabular.Row) (name string) {
	for _, column := range s.skus {
		name = cmp.Or(name, text(r, column))
	}
	return name
}
