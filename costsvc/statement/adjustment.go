package statement

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gputoll/gputoll/costsvc/costcentre"
	"github.com/gputoll/gputoll/costsvc/ledger"
)

// Party is one side of an adjustment: a team, a cost centre, a team's part in one, or the platform.
type Party struct {
	Team       string `json:"team,omitempty"`
	TeamAlias  string `json:"team_alias,omitempty"`
	CostCentre string `json:"cost_centre,omitempty"`
	Platform   bool   `json:"platform,omitempty"`
}

func (p Party) String() string {
	switch {
	case p.Platform:
		return "the platform"
	case p.Team == "":
		return "cost centre " + p.CostCentre
	case p.CostCentre == "":
		return "team " + p.Team
	}
	return "team " + p.Team + " in cost centre " + p.CostCentre
}

// Adjustment moves a charge from one party to another, so it nets to zero.
type Adjustment struct {
	ID     string `json:"id"`
	Amount Money  `json:"amount"`
	From   Party  `json:"from"`
	To     Party  `json:"to"`
	Reason string `json:"reason"`
}

func (h *history) adjustment(id string) *Adjustment {
	if i := slices.IndexFunc(h.adjustments, func(a Adjustment) bool { return a.ID == id }); i >= 0 {
		return new(h.adjustments[i])
	}
	return nil
}

func (h *history) adjustmentLines(within ledger.Range) (lines []Line) {
	for _, a := range h.adjustments {
		line := func(party Party, amount Money) Line {
			return Line{
				Kind: KindAdjustment, Team: party.Team, TeamAlias: party.TeamAlias, CostCentre: party.CostCentre,
				From: within.From, To: within.To, Adjustment: a.ID, Reason: a.Reason, Amount: amount,
			}
		}
		lines = append(lines, line(a.From, -a.Amount), line(a.To, a.Amount))
	}
	return lines
}

// Adjust records an adjustment. For a closed month it becomes a correction.
// Without an id it is given one. With one, recording the same again changes nothing.
// A team's cost centre is filled in, and a charge that moves to a cost centre alone stays with its team.
func (b *Books) Adjust(ctx context.Context, month Month, a Adjustment, by string) (*Event, error) {
	if err := checkReason(a.Reason, by, a.ID, a.From.Team, a.From.CostCentre, a.To.Team, a.To.CostCentre); err != nil {
		return nil, err
	}
	if a.Amount <= 0 {
		return nil, refuse("an adjustment's amount must be above 0")
	}
	return withClosingLease(ctx, b, func(ctx context.Context) (*Event, error) {
		s, err := b.Statement(ctx, month)
		if err != nil {
			return nil, err
		}
		if time.Now().Before(s.From) {
			return nil, refuse("%s has not begun", month)
		}
		h, err := b.history(ctx, month)
		if err != nil {
			return nil, err
		}
		entry := newEntry(ctx, month, ActionAdjustment, by, a.Reason)
		a.ID, a.Reason = cmp.Or(plain(strings.TrimSpace(a.ID)), h.nextAdjustmentID(month)), entry.Reason
		if err := a.resolve(s, b.settings.CostCentres); err != nil {
			return nil, err
		}
		if earlier := h.adjustmentEntry(a.ID); earlier != nil {
			if h.adjustment(a.ID) == nil || *earlier.Adjustment != a {
				return nil, refuse("%s has had another adjustment with the id %q", month, a.ID)
			}
			return &earlier.Event, nil
		}
		entry.Currency, entry.Amount, entry.Adjustment = s.Currency, a.Amount, &a
		return &entry.Event, b.store.AddEntries(ctx, []Entry{entry})
	})
}

// adjustmentEntry finds withdrawn ones too.
func (h *history) adjustmentEntry(id string) *Entry {
	if i := slices.IndexFunc(h.entries, func(e Entry) bool { return e.Action == ActionAdjustment && e.Adjustment.ID == id }); i >= 0 {
		return &h.entries[i]
	}
	return nil
}

func (h *history) nextAdjustmentID(month Month) string {
	for n := 1 + len(h.adjustments); ; n++ {
		if id := fmt.Sprintf("%s-A%d", month, n); h.adjustmentEntry(id) == nil {
			return id
		}
	}
}

func (a *Adjustment) resolve(s *Statement, centres costcentre.Table) error {
	if err := a.From.resolve(s, centres); err != nil {
		return refuse("from: %v", err)
	}
	if from := a.From; from.CostCentre != "" && !slices.ContainsFunc(s.Teams, func(t TeamTotal) bool {
		return t.CostCentre == from.CostCentre && cmp.Or(from.Team, t.Team) == t.Team
	}) {
		return refuse("from: %s has no charge for %s", s.Month, from)
	}
	if a.To.Team == "" && a.To.CostCentre != "" {
		a.To.Team = a.From.Team
	}
	if err := a.To.resolve(s, centres); err != nil {
		return refuse("to: %v", err)
	}
	if a.From == a.To {
		return refuse("the adjustment is from and to %s", a.From)
	}
	return nil
}

// resolve finds the team by its id or alias, in the statement or else among the cost centres.
func (p *Party) resolve(s *Statement, centres costcentre.Table) error {
	p.Team, p.CostCentre = strings.TrimSpace(p.Team), plain(strings.TrimSpace(p.CostCentre))
	if p.Platform != (p.Team == "" && p.CostCentre == "") {
		return refuse("name a team or a cost centre, or else the platform")
	}
	if p.Team == "" {
		return nil
	}
	id, alias, err := s.findTeam(p.Team)
	if err != nil {
		if id = p.Team; !slices.ContainsFunc(centres, func(m costcentre.Mapping) bool { return m.Team == id }) {
			return err
		}
	}
	if p.Team, p.TeamAlias = id, alias; p.CostCentre != "" {
		return nil
	}
	var own []string
	for _, line := range s.Lines {
		if line.Team == id && line.Kind != KindAdjustment && line.Kind != KindCorrection && !slices.Contains(own, line.CostCentre) {
			own = append(own, line.CostCentre)
		}
	}
	if len(own) > 1 {
		return refuse("team %s has several cost centres in %s: name one of %s", id, s.Month, few(own))
	}
	mapping, _ := centres.At(id, alias, s.To.Add(-1))
	p.CostCentre = append(own, mapping.CostCentre)[0]
	return nil
}
