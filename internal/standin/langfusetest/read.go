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
	Version       string `json:"version"`
	Environment   string `json:"environment"`
	IsRoot        bool   `json:"isRootObservation"`
}

type modelFields struct {
	Model      string         `json:"model"`
	Parameters map[string]any `json:"modelParameters"`
}

type usageFields struct {
	Usage     map[string]int64       `json:"usageDetails"`
	Cost      map[string]json.Number `json:"costDetails"`
	TotalCost json.Number            `json:"totalCost"`
	Input     int64                  `json:"inputUsage"`
	Output    int64                  `json:"outputUsage"`
	Total     int64                  `json:"totalUsage"`
}

// ProjectsPath names the project of a key pair.
const ProjectsPath = "/api/public/projects"

func (s *Server) read(w http.ResponseWriter, r *http.Request, handle func(Project) answer) {
	s.mu.Lock()
	project, refused := s.authenticate(r)
	s.mu.Unlock()
	if refused != nil {
		refused.write(w)
		return
	}
	handle(project).write(w)
}

func (s *Server) listProjects(w http.ResponseWriter, r *http.Request) {
	type named struct {
		ID   string `json:"id"`
		Name string `json:"name"`
	}
	type project struct {
		named
		Organization named    `json:"organization"`
		Metadata     struct{} `json:"metadata"`
	}
	s.read(w, r, func(p Project) answer {
		return answer{status: http.StatusOK, body: map[string][]project{"data": {{named: named{p.ID(), p.ID()}, Organization: named{"org", "org"}}}}}
	})
}

func (s *Server) listObservations(w http.ResponseWriter, r *http.Request) {
	s.read(w, r, func(p Project) answer {
		if page, valid := pageOf(s.Observations(), p.PublicKey, r.URL.Query()); valid {
			return answer{status: http.StatusOK, body: page}
		}
		return refusal(http.StatusBadRequest, "Invalid request data")
	})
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
	row := listedObservation{ID: o.ID, TraceID: o.TraceID, ProjectID: Project{PublicKey: o.Project}.ID(), Type: o.Type, Start: o.Start, End: o.End}
	if o.ParentID != "" {
		row.ParentID = &o.ParentID
	}
	if slices.Contains(groups, "basic") {
		row.basicFields = &basicFields{o.Name, o.Level, o.StatusMessage, o.User, o.Session, o.Version, o.Environment, o.IsRoot()}
	}
	if slices.Contains(groups, "model") {
		row.modelFields = &modelFields{o.Model, o.ModelParameters}
	}
	if slices.Contains(groups, "usage") {
		row.usageFields = &usageFields{Usage: o.Usage, Cost: map[string]json.Number{}, TotalCost: json.Number(o.Cost["total"].String())}
		row.Input, row.Output, row.Total = o.InputTokens(), o.OutputTokens(), o.Usage["total"]
		for name, amount := range o.Cost {
			row.Cost[name] = json.Number(amount.String())
		}
	}
	return row
}
