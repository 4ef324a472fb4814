package ledger

import (
	"context"

	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
)

// TeamAliases returns the last name in a range of each team that was noted.
func (l *Ledger) TeamAliases(ctx context.Context, noted *requestlog.Aliases, within Range) (map[string]string, error) {
	return noted.Latest(ctx, l.store.Log(), string(GroupTeam), within.span())
}
