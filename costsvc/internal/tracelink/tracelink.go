// Package tracelink makes the links to Langfuse, and looks up in the background the project ids that they need.
package tracelink

import (
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gputoll/gputoll/internal/config"
	"github.com/gputoll/gputoll/internal/config/langfuseapi"
)

const (
	// patience is how long after a start or reload an answer waits for a project's first look-up. Later none waits.
	patience              = 2 * time.Second
	firstRetry, lastRetry = time.Second, time.Minute
)

// Links serves one configuration.
type Links struct {
	config   *config.Config
	projects map[config.Langfuse]*project
	ask      func(ctx context.Context, cfg *config.Config, team string) (string, error)
}

type project struct {
	// team is one of those that use it.
	team string
	// latest is never nil.
	latest    atomic.Pointer[outcome]
	asked     chan struct{}
	markAsked func()
	waitUntil time.Time
}

// outcome has an id, or why there is none.
type outcome struct{ id, cause string }

// New keeps what previous, which may be nil, knows of the projects that have not changed. Its Run must have ended.
func New(cfg *config.Config, previous *Links) *Links {
	l := &Links{config: cfg, projects: make(map[config.Langfuse]*project), ask: langfuseapi.ProjectID}
	for _, team := range append([]string{""}, slices.Sorted(maps.Keys(cfg.Teams))...) {
		switch settings := cfg.LangfuseFor(team); {
		case settings.Host == "" || l.projects[settings] != nil:
		case previous != nil && previous.projects[settings] != nil:
			l.projects[settings] = previous.projects[settings]
			l.projects[settings].team = team
		default:
			p := &project{team: team, asked: make(chan struct{}), waitUntil: time.Now().Add(patience)}
			p.markAsked = sync.OnceFunc(func() { close(p.asked) })
			p.latest.Store(&outcome{settings.ProjectID, "Langfuse has not answered"})
			l.projects[settings] = p
		}
	}
	return l
}

// Run asks for each unknown id until it has it, or the context ends.
func (l *Links) Run(ctx context.Context, logger *slog.Logger) {
	var running sync.WaitGroup
	for _, p := range l.projects {
		running.Go(func() { l.lookUp(ctx, p, logger) })
	}
	running.Wait()
}

func (l *Links) lookUp(ctx context.Context, p *project, logger *slog.Logger) {
	for pause := firstRetry; p.latest.Load().id == ""; pause = min(2*pause, lastRetry) {
		id, err := l.ask(ctx, l.config, p.team)
		if ctx.Err() != nil {
			return
		}
		if err == nil {
			p.latest.Store(&outcome{id: id})
			p.markAsked()
			return
		}
		p.latest.Store(&outcome{cause: err.Error()})
		p.markAsked()
		if pause == firstRetry {
			logger.Warn("Requests have no link to Langfuse until its project id is known; it will try again",
				"setting", l.config.LangfuseKey(p.team)+".project_id", "error", err)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		}
	}
}

// outcomeFor is empty for a team without a Langfuse.
func (l *Links) outcomeFor(team string) outcome {
	p := l.projects[l.config.LangfuseFor(team)]
	if p == nil {
		return outcome{}
	}
	if left := time.Until(p.waitUntil); left > 0 && p.latest.Load().id == "" {
		select {
		case <-p.asked:
		case <-time.After(left):
		}
	}
	return *p.latest.Load()
}

// URL returns the page of a team's trace, or "" without a Langfuse or its project id.
func (l *Links) URL(team, traceID string) string {
	if id := l.outcomeFor(team).id; id != "" && traceID != "" {
		return langfuseapi.TraceURL(l.config.LangfuseFor(team), id, traceID)
	}
	return ""
}

// Missing says why a team that has a Langfuse gets no links, and is otherwise "".
func (l *Links) Missing(team string) string {
	if found := l.outcomeFor(team); found.id == "" && found.cause != "" {
		return "the project's id is not known yet (" + found.cause + "); " + l.config.LangfuseKey(team) + ".project_id can give it"
	}
	return ""
}
