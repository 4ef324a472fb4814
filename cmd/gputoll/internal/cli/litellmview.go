package cli

import (
	"io"

	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/litellm"
)

func writeDrifts(out io.Writer, list *litellm.PriceList) error {
	r, t := &report{out: out}, table{textColumns: 6}
	t.add("MODEL NAME", "MODEL", "POOL", "PRICE", "LITELLM", "GPUTOLL")
	states := make(map[pricing.State]int)
	for _, m := range list.Models {
		if states[m.State]++; m.HasNoPool() {
			t.add(m.Name, m.Model, "no pool")
		} else if m.State == pricing.Unpriced {
			r.line("%s in pool %s is not checked: %s.", m.Name, m.Pool, m.Note)
		}
		for _, price := range m.Prices {
			if price.Drifted {
				t.add(m.Name, m.Model, m.Pool, price.Key, price.ProxyText(), price.USD.String())
			}
		}
	}
	if len(t.rows) > 1 {
		return t.write(out)
	}
	r.line("No price has drifted. Deployments checked: %d; external, left alone: %d.", states[pricing.Priced], states[pricing.External])
	return r.err
}

// writeOutcomes has a line for each deployment, and then the lines to copy for those that the API did not change.
func writeOutcomes(out io.Writer, list *litellm.PriceList) error {
	r, byHand := &report{out: out}, *list
	byHand.Models = nil
	for _, m := range list.Models {
		r.line("%s (%s): %s.", m.Name, m.Model, m.Explain())
		if m.NeedsAttention() && !m.HasNoPool() {
			byHand.Models = append(byHand.Models, m)
		}
	}
	if len(list.Models) == 0 {
		r.line("The proxy lists no deployments for this key.")
	}
	if len(byHand.Models) == 0 || r.err != nil {
		return r.err
	}
	r.line("")
	return byHand.WriteYAML(out)
}
