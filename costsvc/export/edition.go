package export

import (
	"fmt"
	"strings"
	"time"

	"github.com/gputoll/gputoll/costsvc/internal/spreadsheet"
	"github.com/gputoll/gputoll/costsvc/statement"
)

// isFirstEdition reports a month that was closed before revisions were counted.
// Its teams' files are not stored, so they must be rendered as they were then.
func isFirstEdition(s *statement.Statement) bool {
	return s.Status == statement.Closed && s.Revision == 0
}

// cleanerOf returns what a statement's text goes through on its way into a file.
func cleanerOf(s *statement.Statement) func(string) string {
	if isFirstEdition(s) {
		return func(text string) string { return text }
	}
	return spreadsheet.StripControls
}

func only[T any](wanted bool, columns ...column[T]) []column[T] {
	if !wanted {
		return nil
	}
	return columns
}

func revision(s *statement.Statement) cell {
	if s.Status != statement.Closed {
		return cell{}
	}
	return count(int64(s.RevisionNumber()))
}

// reference names one sum: a revision of a month, or a team's part of it. It is null while the amounts can still change.
func reference(s *statement.Statement) cell {
	if s.Status != statement.Closed {
		return cell{}
	}
	id := "gputoll-" + s.Month.String()
	if s.RevisionNumber() > 1 {
		id += fmt.Sprintf("-r%d", s.Revision)
	}
	if s.Team != nil {
		id += "/" + s.Team.Team
	}
	return text(id)
}

// exchangeRates lists the month's rates in one cell.
func exchangeRates(s *statement.Statement) cell {
	parts := make([]string, len(s.ExchangeRates))
	for i, r := range s.ExchangeRates {
		parts[i] = fmt.Sprintf("1 %s = %s %s from %s", s.Currency, r.Rate, r.Currency, r.From.Format(time.DateOnly))
	}
	return text(strings.Join(parts, " | "))
}
