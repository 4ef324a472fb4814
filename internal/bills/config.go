// Package bills adds up a supplier's export, FOCUS or a simple table, to what each pool cost in each month.
//
// Invariant: in each currency, what is counted and what is left out sum to what the files bill.
package bills

import (
	"errors"
	"fmt"
	"slices"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/internal/tabular"
)

// Config is the bills key of the configuration file.
type Config struct {
	// Rules are tried in order, before PoolTag.
	Rules []Rule `yaml:"rules"`
	// PoolTag is the tag whose value is a pool's name. Empty is "pool".
	PoolTag string `yaml:"pool_tag"`
	// GPUs turn the hours of instances into GPU-hours. They are tried in order.
	GPUs []SKU `yaml:"gpus"`
	// Tax is "exclude" or "include". Empty is "exclude".
	Tax string `yaml:"tax"`
	// Commitments is "amortized" or "billed". Empty is "amortized".
	Commitments string `yaml:"commitments"`
	// These say what a file cannot say about itself.
	Encoding  string `yaml:"encoding"`
	DateOrder string `yaml:"date_order"`
	Decimal   string `yaml:"decimal"`
}

// Rule gives a pool the rows that fit all of its conditions. Values are globs, in which case does not count.
type Rule struct {
	Pool string `yaml:"pool"`
	// Resources and Accounts fit an id or a name.
	Resources []string          `yaml:"resources"`
	Accounts  []string          `yaml:"accounts"`
	Tags      map[string]string `yaml:"tags"`
}

// SKU says how many GPUs the instances have whose SKU or description fits a glob.
type SKU struct {
	Pattern string           `yaml:"sku"`
	GPUs    *decimal.Decimal `yaml:"gpus"`
}

const (
	includeTax       = "include"
	commitmentsAsDue = "billed"
)

// format is what a file cannot say about itself.
type format struct {
	encoding tabular.Encoding
	order    tabular.Order
	mark     tabular.DecimalMark
}

func (c *Config) format() (f format, err error) {
	if f.encoding, err = tabular.ParseEncoding(c.Encoding); err != nil {
		return f, fmt.Errorf("bills.encoding: %w", err)
	}
	if f.order, err = tabular.ParseOrder(c.DateOrder); err != nil {
		return f, fmt.Errorf("bills.date_order: %w", err)
	}
	if f.mark, err = tabular.ParseDecimalMark(c.Decimal); err != nil {
		return f, fmt.Errorf("bills.decimal: %w", err)
	}
	return f, nil
}

// Check returns all that is wrong, given the names of the pools.
func (c *Config) Check(pools []string) error {
	_, err := c.format()
	problems := []error{err}
	require := func(holds bool, format string, args ...any) {
		if !holds {
			problems = append(problems, fmt.Errorf(format, args...))
		}
	}
	require(slices.Contains([]string{"", "exclude", includeTax}, c.Tax), "bills.tax: %q is neither exclude nor include", c.Tax)
	require(slices.Contains([]string{"", "amortized", commitmentsAsDue}, c.Commitments), "bills.commitments: %q is neither amortized nor billed", c.Commitments)
	for i, rule := range c.Rules {
		require(slices.Contains(pools, rule.Pool), "bills.rules[%d].pool: there is no pool named %q", i, rule.Pool)
		require(len(rule.Resources)+len(rule.Accounts)+len(rule.Tags) > 0, "bills.rules[%d]: needs resources, accounts or tags", i)
	}
	for i, sku := range c.GPUs {
		require(sku.Pattern != "" && sku.GPUs != nil && !sku.GPUs.IsNegative(), "bills.gpus[%d]: needs sku, and gpus of 0 or more", i)
	}
	return errors.Join(problems...)
}
