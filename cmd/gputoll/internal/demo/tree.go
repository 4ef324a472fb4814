package demo

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/gputoll/gputoll/internal/model/attr"
	"github.com/gputoll/gputoll/internal/standin/langfusetest"
)

// traceOf returns the trace that holds the engine span of a response, in the order of starting.
func traceOf(all []langfusetest.Observation, responseID string) []langfusetest.Observation {
	i := slices.IndexFunc(all, func(o langfusetest.Observation) bool {
		return attr.Str(o.Attributes, attr.EngineRequestID) == responseID
	})
	if i < 0 {
		return nil
	}
	trace := slices.DeleteFunc(slices.Clone(all), func(o langfusetest.Observation) bool { return o.TraceID != all[i].TraceID })
	slices.SortStableFunc(trace, func(a, b langfusetest.Observation) int { return a.Start.Compare(b.Start) })
	return trace
}

// TreeLine is one span of a drawn trace.
type TreeLine struct {
	Name     string        `json:"name"`
	Service  string        `json:"service"`
	Duration time.Duration `json:"duration_ns"`
	Remark   string        `json:"remark,omitempty"`
}

// Tree draws the session's trace.
func (s *Session) Tree() []TreeLine { return s.draw("", "") }

func (s *Session) draw(parent, indent string) []TreeLine {
	var lines []TreeLine
	children := slices.DeleteFunc(slices.Clone(s.Trace), func(o langfusetest.Observation) bool { return o.ParentID != parent })
	for i, child := range children {
		branch, below := "├─ ", "│  "
		switch {
		case parent == "":
			branch, below = "", ""
		case i == len(children)-1:
			branch, below = "└─ ", "   "
		}
		lines = append(lines, TreeLine{indent + branch + child.Name, child.Service, child.End.Sub(child.Start), remark(child)})
		lines = append(lines, s.draw(child.ID, indent+below)...)
	}
	return lines
}

func remark(o langfusetest.Observation) string {
	if total, priced := o.Cost["total"]; priced {
		return fmt.Sprintf("%d in (%d cached), %d out, USD %s", o.InputTokens(), o.Usage["input_cached_tokens"], o.OutputTokens(), total)
	}
	if from := attr.Str(o.Attributes, attr.OriginalTraceID); from != "" {
		return fmt.Sprintf("moved here from trace %.8s by %s", from, strings.ReplaceAll(attr.Str(o.Attributes, attr.MatchRule), "_", " "))
	}
	return ""
}
