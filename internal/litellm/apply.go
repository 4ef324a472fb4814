package litellm

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gputoll/gputoll/costsvc/pricing"
)

// The other processes of a proxy load a change within 30 s, and any of them can answer.
const (
	readBackFor   = 35 * time.Second
	readBackEvery = time.Second
)

// Outcome is what Apply did about a deployment.
type Outcome string

// The outcomes. InFile and Vendor are for prices that differ and have to be set by hand.
const (
	Written   Outcome = "written"
	Unchanged Outcome = "unchanged"
	Failed    Outcome = "failed"
	InFile    Outcome = "in_file"
	Vendor    Outcome = "vendor"
	// Skipped is for a deployment without prices here.
	Skipped Outcome = "skipped"
)

// Apply writes the prices that differ and reads them back. An error means that nothing was tried:
// a deployment's own failure is in its Outcome, and does not stop the others.
func (c *Client) Apply(ctx context.Context, terms Terms) (*PriceList, error) {
	deployments, err := c.Deployments(ctx)
	if err != nil {
		return nil, err
	}
	// An alias lists a deployment again.
	seen := make(map[string]bool)
	deployments = slices.DeleteFunc(deployments, func(d Deployment) bool {
		again := seen[d.ID]
		seen[d.ID] = d.ID != ""
		return again
	})
	list, err := terms.DeploymentPrices(deployments, time.Now())
	if err != nil {
		return nil, err
	}
	var writes []write
	for i := range list.Models {
		switch m := &list.Models[i]; {
		case m.State != pricing.Priced:
			m.Outcome = Skipped
		case !m.drifted():
			m.Outcome = Unchanged
		case !m.own:
			m.Outcome = Vendor
		case !m.deployment.InDatabase || m.deployment.ID == "":
			m.Outcome = InFile
		default:
			if stored, err := c.update(ctx, m.deployment, m.Prices); err != nil {
				m.Outcome, m.Error = Failed, err.Error()
			} else {
				writes = append(writes, write{m, mismatch(compared(m.Prices, stored, floatError)) == nil})
			}
		}
	}
	c.readBack(ctx, writes)
	return list, nil
}

// write is an update that the proxy accepted. It is stored if the answer had the new prices.
type write struct {
	*Model
	stored bool
}

// readBack waits only for prices that are known to be stored.
func (c *Client) readBack(ctx context.Context, writes []write) {
	for deadline := time.Now().Add(readBackFor); len(writes) > 0; {
		deployments, err := c.Deployments(ctx)
		writes = slices.DeleteFunc(writes, func(w write) bool {
			problem := err
			if err == nil {
				problem = w.verify(deployments)
			}
			if problem == nil {
				w.Outcome, w.Error = Written, ""
				return true
			}
			w.Outcome, w.Error = Failed, "the proxy accepted the prices, but on reading back "+problem.Error()
			return !w.stored || time.Now().After(deadline)
		})
		if len(writes) > 0 {
			select {
			case <-ctx.Done():
				return
			case <-time.After(readBackEvery):
			}
		}
	}
}

func (w write) verify(deployments []Deployment) error {
	i := slices.IndexFunc(deployments, func(d Deployment) bool { return d.ID == w.deployment.ID })
	if i < 0 {
		return errors.New("the deployment is gone")
	}
	w.Prices = compared(w.Prices, deployments[i].Prices, floatError)
	return mismatch(w.Prices)
}

func mismatch(prices []Price) error {
	var wrong []string
	for _, price := range prices {
		if price.Drifted {
			wrong = append(wrong, fmt.Sprintf("%s is %s instead of %s", price.Key, price.ProxyText(), price.USD))
		}
	}
	if wrong == nil {
		return nil
	}
	return errors.New(strings.Join(wrong, ", and "))
}

// ProxyText is what the proxy has, for people.
func (p Price) ProxyText() string {
	if p.Proxy == nil {
		return "not set"
	}
	return p.Proxy.String()
}

// Explain puts the outcome into words.
func (m Model) Explain() string {
	var note string
	if m.Note != "" {
		note = " (" + m.Note + ")"
	}
	switch {
	case m.Outcome == Written:
		return "written and read back" + note
	case m.Outcome == Unchanged:
		return "already right" + note
	case m.Outcome == Failed:
		return "failed: " + m.Error
	case m.Outcome == InFile:
		return "not written, because it is in the proxy's YAML file, which the API cannot change: copy its prices there and restart the proxy"
	case m.Outcome == Vendor:
		return "not written, because it may be a vendor's: if it is the pool's, set its prices by hand"
	case m.State == pricing.External:
		return "an external provider's, left alone"
	case m.HasNoPool():
		return "not written, because it has no pool: add it to a pool's models"
	}
	return "not written: " + m.Note
}
