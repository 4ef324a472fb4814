package langfusetest

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

// ObservationsPath lists a project's observations. Of Langfuse's filters it knows traceId and type,
// and of its field groups core, basic, model and usage.
const ObservationsPath = "/api/public/v2/observations"

type observationsPage struct {
	Data []listedObservation `json:"data"`
	Meta struct {
		Cursor string `json:"cursor,omitempty"`
	} `json:"meta"`
}

type listedObservation struct {
	ID        string    `json:"id"`
	TraceID   string    `json:"traceId"`
	ProjectID string    `json:"projectId"`
	ParentID  *string   `json:"parentObservationId"`
	Type      string    `json:"type"`
	Start     time.Time `json:"startTime"`
	End       time.Time `json:"endTime"`
	*basicFields
	*modelFields
	*usageFields
}

type basicFields struct {
	Name          string `json:"name"`
	Level         string `json:"level"`
	StatusMessage string `json:"statusMessage"`
	User          string `json:"userId"`
	Session       string `json:"sessionId"`
}

type modelFields struct {
	Model string `json:"providedModelName"`
}

type usageFields struct {
	Usage     map[string]int64       `json:"usageDetails"`
	Cost      map[string]json.Number `json:"costDetails"`
	TotalCost json.Number            `json:"totalCost"`
}

type refusal struct {
	Message string `json:"message"`
}

func (s *Server) listObservations(w http.ResponseWriter, r *http.Request) {
	public, secret, _ := r.BasicAuth()
	s.mu.Lock()
	known := slices.Contains(s.projects, Project{public, secret})
	s.mu.Unlock()

	w.Header().Set("Content-Type", "application/json")
	answer := json.NewEncoder(w) // fails only when the client has gone
	switch page, valid := pageOf(s.Observations(), public, r.URL.Query()); {
	case !known:
		w.WriteHeader(http.StatusUnauthorized)
		_ = answer.Encode(refusal{"Invalid credentials"})
	case !valid:
		w.WriteHeader(http.StatusBadRequest)
		_ = answer.Encode(refusal{"Invalid request data"})
	default:
		_ = answer.Encode(page)
	}
}

func pageOf(rows []Observation, project string, query url.Values) (page observationsPage, valid bool) {
	limit, limitErr := strconv.Atoi(cmp.Or(query.Get("limit"), "50"))
	cursor, cursorErr := base64.RawURLEncoding.DecodeString(query.Get("cursor"))
	skip, skipErr := strconv.Atoi(cmp.Or(string(cursor), "0"))
	if cmp.Or(limitErr, cursorErr, skipErr) != nil || limit < 1 || limit > 1000 || skip < 0 || query.Get("parseIoAsJson") == "true" {
		return page, false
	}
	rows = slices.DeleteFunc(rows, func(o Observation) bool {
		return o.Project != project || o.TraceID != cmp.Or(query.Get("traceId"), o.TraceID) || o.Type != cmp.Or(query.Get("type"), o.Type)
	})
	if rows = rows[min(skip, len(rows)):]; len(rows) > limit {
		rows, page.Meta.Cursor = rows[:limit], base64.RawURLEncoding.EncodeToString([]byte(strconv.Itoa(skip+limit)))
	}
	groups := strings.Split(cmp.Or(query.Get("fields"), "basic"), ",")
	page.Data = make([]listedObservation, len(rows))
	for i, o := range rows {
		page.Data[i] = listed(o, groups)
	}
	return page, true
}

func listed(o Observation, groups []string) listedObservation {
	row := listedObservation{ID: o.ID, TraceID: o.TraceID, ProjectID: o.Project, Type: o.Type, Start: o.Start, End: o.End}
	if o.ParentID != "" {
		row.ParentID = &o.ParentID
	}
	if slices.Contains(groups, "basic") {
		row.basicFields = &basicFields{o.Name, o.Level, o.StatusMessage, o.User, o.Session}
	}
	if slices.Contains(groups, "model") {
		row.modelFields = &modelFields{o.Model}
	}
	if slices.Contains(groups, "usage") {
		row.usageFields = &usageFields{Usage: o.Usage, Cost: map[string]json.Number{}, TotalCost: json.Number(o.Cost["total"].String())}
		for name, amount := range o.Cost {
			row.Cost[name] = json.Number(amount.String())
		}
	}
	return row
}
