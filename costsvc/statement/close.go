package statement

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
	"time"
)

// maxNote is the length in bytes of a name or a reason.
const maxNote = 1000

// NotReadyError is a refusal to close.
type NotReadyError struct {
	Month    Month
	Blockers []Blocker
}

func (e *NotReadyError) Error() string {
	messages := make([]string, len(e.Blockers))
	for i, blocker := range e.Blockers {
		messages[i] = blocker.Message
	}
	return fmt.Sprintf("%s is not ready to close. %s", e.Month, strings.Join(messages, " "))
}

func (b *Books) blockers(s *Statement, h *history, now time.Time) (blockers []Blocker) {
	block := func(reason Reason, format string, args ...any) {
		blockers = append(blockers, Blocker{reason, fmt.Sprintf(format, args...)})
	}
	if settled := s.To.Add(b.settings.Settling); now.Before(s.From) {
		block(ReasonUnfinished, "The month has not begun. It runs until %s.", s.To.Format(minuteFormat))
	} else if now.Before(s.To) {
		block(ReasonUnfinished, "The month runs until %s.", s.To.Format(minuteFormat))
	} else if now.Before(settled) {
		block(ReasonSettling, "Late usage may arrive until %s (statements.settling).", settled.Format(minuteFormat))
	}
	if !now.Before(s.To) && len(s.Pools)+len(s.Lines)+len(s.Unpriced)+len(s.External) == 0 {
		block(ReasonEmpty, "There is nothing to close: the month has no pool and no usage.")
	}
	blockers = append(blockers, unpricedBlockers(s)...)
	var unmapped []string
	for _, line := range s.Lines {
		// Without any mapping, finance books by team.
		if (line.Kind == KindUsage || line.Kind == KindExternal) && line.Team != "" && line.CostCentre == "" && len(b.settings.CostCentres) > 0 {
			unmapped = append(unmapped, line.Team)
		}
	}
	if len(unmapped) > 0 {
		block(ReasonUnmapped, "Teams have usage and no cost centre: add %s to cost_centres.", few(unmapped))
	}
	for _, pool := range s.Pools {
		if pool.UnmeteredHours.IsPositive() && pool.Invoice == nil {
			block(ReasonUnmetered, "Pool %s has %s hours that gputoll did not observe.", pool.Name, pool.UnmeteredHours)
		}
		if pool.Coverage != nil && pool.Coverage.LessThan(b.settings.MinCoverage) {
			block(ReasonCoverage, "The ledger has %s%% of the tokens that the engines of pool %s counted, and needs %s%% (statements.min_coverage).",
				pool.Coverage.Shift(2).RoundDown(2), pool.Name, b.settings.MinCoverage.Shift(2))
		}
	}
	for _, invoice := range h.invoices {
		if !slices.ContainsFunc(s.Pools, func(pool Pool) bool { return pool.Name == invoice.Pool }) {
			block(ReasonStrayInvoice, "An invoice of %s is in no total, because the month has no pool named %s: configure the pool, or withdraw the invoice.", invoice.Amount, invoice.Pool)
		}
	}
	return blockers
}

func few(names []string) string {
	const most = 10
	slices.Sort(names)
	if names = slices.Compact(names); len(names) > most {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:most], ", "), len(names)-most)
	}
	return strings.Join(names, ", ")
}

// Close freezes a finished month. A forceReason overrides the blockers and is
// recorded with them. Closing a closed month returns it as it is.
func (b *Books) Close(ctx context.Context, month Month, by, forceReason string) (*Statement, error) {
	if err := checkNotes(by, forceReason); err != nil {
		return nil, err
	}
	return withClosingLease(ctx, b, func(ctx context.Context) (*Statement, error) {
		return b.freeze(ctx, month, by, plain(forceReason))
	})
}

// plain makes text that every store takes.
func plain(text string) string {
	return strings.ToValidUTF8(strings.ReplaceAll(text, "\x00", "?"), "?")
}

func (b *Books) freeze(ctx context.Context, month Month, by, forceReason string) (*Statement, error) {
	s, err := b.Statement(ctx, month)
	if err != nil || s.Status == Closed {
		return s, err
	}
	standings, err := b.store.Standings(ctx)
	if err != nil {
		return nil, err
	}
	entry := newEntry(ctx, month, ActionClose, by, "")
	s.Closing, s.Revision = &Closing{By: entry.By, At: entry.At}, standings[month].Revisions+1
	if len(s.Blockers) > 0 {
		if forceReason = strings.TrimSpace(forceReason); forceReason == "" || s.Blockers[0].Reason == ReasonUnfinished {
			return nil, &NotReadyError{month, s.Blockers}
		}
		s.Closing.ForceReason, s.Closing.Overridden = forceReason, s.Blockers
	}
	s.Status, s.Blockers, s.Basis = Closed, nil, new(b.settings.Basis)
	s.Basis.Tariff = s.Basis.Tariff.Within(s.From, s.To)

	unsigned, err := b.exports(s)
	if err != nil {
		return nil, err
	}
	s.Closing.Checksum = checksum(unsigned[JSONFormat])
	files, err := b.exports(s)
	if err != nil {
		return nil, err
	}
	entry.describe(s)
	entry.Reason = s.Closing.ForceReason
	if err := b.store.SaveRevision(ctx, entry, files); err != nil {
		return nil, err
	}
	return b.Revision(ctx, month, s.Revision)
}

func checksum(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
