package langfusetest

import (
	"cmp"
	"io"
	"net/http"
	"slices"
)

// Trace is Langfuse's summary of a trace's rows.
type Trace struct {
	// Name, User, Session, Environment and Tags are the last values written that are not empty, from any span.
	Name, User, Session, Environment string
	Tags                             []string
	// Input, Output and Metadata are those of the span without a parent id. AppRoot is not enough.
	Input, Output string
	Metadata      map[string]string
	// Roots are the rows that pass the root filter. Without one the filter hides the trace.
	Roots []Observation
}

// Summarize returns the summary of one trace, from rows in order of arrival.
func Summarize(rows []Observation, traceID string) (t Trace) {
	var rootName string
	for _, o := range rows {
		if o.TraceID != traceID {
			continue
		}
		t.Name, t.User, t.Session, t.Environment = cmp.Or(o.sentTraceName, t.Name), cmp.Or(o.User, t.User), cmp.Or(o.Session, t.Session), o.Environment
		if len(o.Tags) > 0 {
			t.Tags = o.Tags
		}
		if o.IsRoot() {
			t.Roots, rootName = append(t.Roots, o), o.Name
		}
		if o.ParentID == "" {
			t.Input, t.Output, t.Metadata = o.Input, o.Output, o.Metadata
		}
	}
	t.Name = cmp.Or(t.Name, rootName)
	return t
}

// Trace returns the summary of a trace, over all projects.
func (s *Server) Trace(id string) Trace { return Summarize(s.Observations(), id) }

// KeepOldTables makes /trace/ID redirect, as it does in the write modes dual and legacy. By default it finds nothing.
func (s *Server) KeepOldTables() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.oldTables = true
}

// projectsWith returns the ids of the projects that hold a trace.
func (s *Server) projectsWith(traceID string) (ids []string) {
	for _, o := range s.Observations() {
		if id := (Project{PublicKey: o.Project}).ID(); o.TraceID == traceID && !slices.Contains(ids, id) {
			ids = append(ids, id)
		}
	}
	return ids
}

func (s *Server) tracePage(w http.ResponseWriter, r *http.Request) {
	if !slices.Contains(s.projectsWith(r.PathValue("trace")), r.PathValue("project")) {
		http.Error(w, "Trace not found", http.StatusNotFound)
		return
	}
	_, _ = io.WriteString(w, "The stand-in for Langfuse has this trace, and no page to show it.\n") // fails only when the client has gone
}

func (s *Server) oldLink(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	works := s.oldTables
	s.mu.Unlock()
	if ids := s.projectsWith(r.PathValue("trace")); works && len(ids) == 1 {
		http.Redirect(w, r, "/project/"+ids[0]+"/traces/"+r.PathValue("trace"), http.StatusTemporaryRedirect)
		return
	}
	http.Error(w, "Trace not found", http.StatusNotFound)
}
