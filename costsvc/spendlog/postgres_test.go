//go:build live

package spendlog_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/ledger/ledgertest"
	"github.com/gputoll/gputoll/costsvc/spendlog"
	"github.com/gputoll/gputoll/costsvc/spendlog/spendlogtest"
	"github.com/gputoll/gputoll/internal/model/sighting"
	"github.com/gputoll/gputoll/internal/standin/recordings"
	"github.com/gputoll/gputoll/internal/testutil/servertest"
)

func open(t *testing.T, dsn string) (spendlog.Table, error) {
	t.Helper()
	database, err := spendlog.NewDatabase(dsn)
	require.NoError(t, err)
	return database.Open(t.Context())
}

func read(t *testing.T, dsn string, within ledger.Range) (sightings []*sighting.Sighting) {
	t.Helper()
	table, err := open(t, dsn)
	require.NoError(t, err)
	defer table.Close(t.Context())
	require.NoError(t, table.Read(t.Context(), within, func(rows []spendlog.Row) error {
		sightings = append(sightings, spendlog.Sightings(rows)...)
		return nil
	}))
	counts, err := table.Count(t.Context(), within)
	require.NoError(t, err)
	for _, s := range sightings {
		counts[spendlog.Minute(s.Start/int64(time.Minute))]--
	}
	for minute, left := range counts {
		require.Zero(t, left, "the count of minute %d", minute)
	}
	return sightings
}

func TestPostgres(t *testing.T) {
	db := spendlogtest.Start(t)
	dsn := db.DSN("postgres")
	all := func(t *testing.T, dsn string) []*sighting.Sighting {
		t.Helper()
		return read(t, dsn, ledgertest.AllTime)
	}
	load := func(t *testing.T, name string) []*sighting.Sighting {
		t.Helper()
		db.Reset(t)
		db.Insert(t, name, 0)
		return spendlog.Sightings(spendlogtest.Rows(t, name))
	}

	for _, name := range spendlogtest.Names() {
		t.Run(name, func(t *testing.T) {
			require.Equal(t, load(t, name), all(t, dsn))
			requireRowsAddNothing(t, name, all(t, dsn))
			requireRowsRestoreCalls(t, name, all(t, dsn))
		})
	}

	t.Run("an older schema", func(t *testing.T) {
		load(t, recordings.OTel)
		db.Exec(t, `ALTER TABLE "LiteLLM_SpendLogs" DROP status, DROP session_id, DROP proxy_server_request, DROP messages, DROP response,
			DROP custom_llm_provider, DROP "completionStartTime", DROP model_group, DROP request_duration_ms, DROP end_user, DROP request_tags, DROP team_id,
			DROP organization_id`)
		require.Equal(t, "org-acme", all(t, dsn)[0].Caller.Organization, "from metadata")
		requireRowsAddNothing(t, recordings.OTel, all(t, dsn))
		db.Exec(t, `ALTER TABLE "LiteLLM_SpendLogs" DROP prompt_tokens`)
		_, err := open(t, dsn)
		require.ErrorContains(t, err, "lacks the columns prompt_tokens")
	})

	t.Run("a newer schema", func(t *testing.T) {
		load(t, recordings.OTel)
		db.Exec(t, `ALTER TABLE "LiteLLM_SpendLogs" ADD litellm_call_id text DEFAULT 'the-call', ADD unheard_of int`)
		require.Equal(t, "the-call", all(t, dsn)[0].CallID)
	})

	t.Run("a role without the prompt columns", func(t *testing.T) {
		want := load(t, recordings.OTel)
		db.Exec(t, `CREATE ROLE reader LOGIN PASSWORD '`+servertest.Password+`';
			GRANT SELECT (request_id, call_type, api_key, spend, prompt_tokens, completion_tokens, "startTime", "endTime", "completionStartTime",
				model, model_group, custom_llm_provider, "user", team_id, end_user, cache_hit, request_tags, session_id, status, metadata)
			ON "LiteLLM_SpendLogs" TO reader`)
		require.Len(t, all(t, db.DSN("reader")), len(want), "with the grant of an earlier release")
		db.Exec(t, `GRANT SELECT (api_base) ON "LiteLLM_SpendLogs" TO reader`)
		require.Equal(t, want, all(t, db.DSN("reader")))
		db.Exec(t, `REVOKE SELECT (metadata) ON "LiteLLM_SpendLogs" FROM reader`)
		require.Len(t, all(t, db.DSN("reader")), len(want))
		db.Exec(t, `REVOKE SELECT (status) ON "LiteLLM_SpendLogs" FROM reader`)
		_, err := open(t, db.DSN("reader"))
		require.ErrorContains(t, err, `GRANT SELECT ("status")`)
	})

	t.Run("LiteLLM's own connection string", func(t *testing.T) {
		want := load(t, recordings.OTel)
		db.Exec(t, `CREATE SCHEMA "Gateway"; ALTER TABLE "LiteLLM_SpendLogs" SET SCHEMA "Gateway"`)
		require.Equal(t, want, all(t, dsn+"?schema=Gateway&connection_limit=10&pool_timeout=60"))
		_, err := open(t, dsn)
		require.ErrorContains(t, err, `no table "LiteLLM_SpendLogs"`)
	})

	t.Run("pages that end within one millisecond", func(t *testing.T) {
		db.Reset(t)
		db.Exec(t, `INSERT INTO "LiteLLM_SpendLogs" (request_id, call_type, "startTime", "endTime", metadata)
			SELECT md5(n::text), '', '2026-03-01'::timestamp + n / 4500 * interval '1 ms', '2026-03-01 00:01', (ARRAY['null', '"text"', '[]', NULL])[n % 4 + 1]::jsonb
			FROM generate_series(0, 5999) AS n`)
		from := ledgertest.At(t, "2026-03-01T01:00:00+01:00")
		seen := make(map[sighting.ID]bool)
		for _, s := range read(t, dsn, ledger.Range{From: from, To: from.Add(time.Second)}) {
			seen[s.ID] = true
		}
		require.Len(t, seen, 6000)
		require.Len(t, read(t, dsn, ledger.Range{From: from, To: from.Add(time.Millisecond)}), 4500)
	})

	t.Run("a wrong password is not shown", func(t *testing.T) {
		_, err := open(t, strings.Replace(dsn, "CANARY", "CANARY2", 1))
		require.ErrorContains(t, err, "authentication failed")
		require.NotContains(t, err.Error(), "CANARY")
	})
}
