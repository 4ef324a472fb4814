package api

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/gputoll/gputoll/costsvc/internal/showback"
	"github.com/gputoll/gputoll/costsvc/internal/spreadsheet"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

// Showback is the answer of /api/v1/statements/{month}/showback.
type Showback = showback.Showback

var showbackGroups = []string{showback.ByEndUser, showback.ByTag}

var showbackParameters = []costapi.Parameter{
	{Name: "group_by", Description: "what to share each team's total among (default: end_user)", Choices: showbackGroups},
	{Name: "tag_prefix", Description: "by tag, count only the tags that begin with this, such as customer:"},
	{Name: "team", Description: "only this team's part, by its id or alias"},
	formatParameter,
}

func groupingParams(r *http.Request) (showback.Grouping, error) {
	by := showback.Grouping{Name: cmp.Or(r.URL.Query().Get("group_by"), showback.ByEndUser), TagPrefix: r.URL.Query().Get("tag_prefix")}
	switch {
	case !slices.Contains(showbackGroups, by.Name):
		return by, badRequest("group_by: %q is not one of %v", by.Name, showbackGroups)
	case by.TagPrefix != "" && by.Name != showback.ByTag:
		return by, badRequest("tag_prefix needs group_by=tag")
	}
	return by, nil
}

func (s *Server) getShowback(w http.ResponseWriter, r *http.Request) error {
	month, monthErr := monthParam(r.PathValue("month"))
	by, groupErr := groupingParams(r)
	asCSV, formatErr := wantsCSV(r)
	if err := cmp.Or(monthErr, groupErr, formatErr); err != nil {
		return err
	}
	whole, err := s.Books.Statement(r.Context(), month)
	if err != nil {
		return err
	}
	part, err := visiblePart(r.Context(), whole, r.URL.Query().Get("team"))
	if err != nil {
		return err
	}
	log, err := s.Ledger.Log(r.Context())
	if err != nil {
		return err
	}
	answer, err := showback.Of(r.Context(), showback.Source{Books: s.Books, Log: log}, whole, part, by)
	if err != nil {
		return err
	}
	if asCSV {
		return s.writeShowbackCSV(w, r, answer)
	}
	return writeJSON(w, http.StatusOK, answer)
}

func (s *Server) writeShowbackCSV(w http.ResponseWriter, r *http.Request, answer *Showback) error {
	header := []string{"month", answer.GroupBy, "team", "team_alias", "usage", "idle", "true_up", "external", "adjustments", "corrections", "total", "currency"}
	return s.streamCSV(w, r, answer.Month.String()+"-showback", header, func(write func([]string) error) error {
		for _, row := range answer.Rows {
			cells := []string{answer.Month.String(), spreadsheet.Defuse(row.Label), spreadsheet.Defuse(row.Team), spreadsheet.Defuse(row.TeamAlias)}
			for _, amount := range row.Amounts() {
				cells = append(cells, amount.String())
			}
			if err := write(append(cells, answer.Currency)); err != nil {
				return err
			}
		}
		return nil
	})
}
