//go:build live

package spendlogtest

import (
	"context"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/internal/testutil/servertest"
)

// schema has the columns and indexes of LiteLLM 1.82's Prisma model, in Prisma's types.
const schema = `
CREATE TABLE "LiteLLM_SpendLogs" (
	request_id text PRIMARY KEY, call_type text NOT NULL, api_key text NOT NULL DEFAULT '', spend double precision NOT NULL DEFAULT 0,
	total_tokens integer NOT NULL DEFAULT 0, prompt_tokens integer NOT NULL DEFAULT 0, completion_tokens integer NOT NULL DEFAULT 0,
	"startTime" timestamp(3) NOT NULL, "endTime" timestamp(3) NOT NULL, "completionStartTime" timestamp(3), request_duration_ms integer,
	model text NOT NULL DEFAULT '', model_id text, model_group text, custom_llm_provider text, api_base text,
	"user" text, team_id text, organization_id text, end_user text, metadata jsonb, cache_hit text, cache_key text, request_tags jsonb,
	requester_ip_address text, messages jsonb, response jsonb, proxy_server_request jsonb,
	session_id text, status text, mcp_namespaced_tool_name text, agent_id text);
CREATE INDEX ON "LiteLLM_SpendLogs" ("startTime");
CREATE INDEX ON "LiteLLM_SpendLogs" ("startTime", request_id);`

// Postgres is a server with LiteLLM's table.
type Postgres struct {
	*servertest.Postgres
	conn *pgx.Conn
}

// Start starts a server with an empty table, and stops it when the test ends.
func Start(t testing.TB) *Postgres {
	t.Helper()
	p := &Postgres{Postgres: servertest.StartPostgres(t, nil)}
	var err error
	p.conn, err = pgx.Connect(t.Context(), p.DSN("postgres"))
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, p.conn.Close(context.Background())) })
	p.Reset(t)
	return p
}

// Exec runs SQL as the superuser.
func (p *Postgres) Exec(t testing.TB, sql string, args ...any) {
	t.Helper()
	_, err := p.conn.Exec(t.Context(), sql, args...)
	require.NoError(t, err)
}

// Reset makes the table anew.
func (p *Postgres) Reset(t testing.TB) {
	t.Helper()
	p.Exec(t, `DROP TABLE IF EXISTS "LiteLLM_SpendLogs";`+schema)
}

// Insert writes a recording's rows as LiteLLM does, skipping ids that are taken. They are moved in time by shift.
func (p *Postgres) Insert(t testing.TB, name string, shift time.Duration) {
	t.Helper()
	for _, text := range Lines(t, name) {
		p.Exec(t, `
			INSERT INTO "LiteLLM_SpendLogs"
			SELECT (jsonb_populate_record(NULL::"LiteLLM_SpendLogs", line || jsonb_build_object(
				'metadata', (line->>'metadata')::jsonb, 'request_tags', (line->>'request_tags')::jsonb,
				'startTime', (line->>'startTime')::timestamp + $2::interval, 'endTime', (line->>'endTime')::timestamp + $2::interval,
				'completionStartTime', (line->>'completionStartTime')::timestamp + $2::interval))).*
			FROM (SELECT $1::text::jsonb AS line) AS recorded ON CONFLICT DO NOTHING`, string(text), shift)
	}
}
