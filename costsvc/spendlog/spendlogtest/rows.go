// Package spendlogtest gives tests the recorded spend-log rows, and a PostgreSQL to put them in.
package spendlogtest

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/spendlog"
	"github.com/gputoll/gputoll/internal/standin/recordings"
)

const file = "spend_logs.jsonl"

// Names lists the recordings that have rows.
func Names() []string {
	return slices.DeleteFunc(recordings.Names(), func(name string) bool { _, err := recordings.File(name, file); return err != nil })
}

// Lines returns a recording's rows as JSON, each as LiteLLM hands it to its database client.
func Lines(t testing.TB, name string) [][]byte {
	t.Helper()
	data, err := recordings.File(name, file)
	require.NoError(t, err)
	return slices.Collect(bytes.Lines(data))
}

type line struct {
	RequestID        string    `json:"request_id"`
	CallType         string    `json:"call_type"`
	Start            time.Time `json:"startTime"`
	End              time.Time `json:"endTime"`
	CompletionStart  time.Time `json:"completionStartTime"`
	Spend            float64   `json:"spend"`
	PromptTokens     int64     `json:"prompt_tokens"`
	CompletionTokens int64     `json:"completion_tokens"`
	Status           string    `json:"status"`
	CacheHit         string    `json:"cache_hit"`
	Model            string    `json:"model"`
	ModelGroup       string    `json:"model_group"`
	Provider         string    `json:"custom_llm_provider"`
	Organization     string    `json:"organization_id"`
	APIBase          string    `json:"api_base"`
	Team             string    `json:"team_id"`
	Key              string    `json:"api_key"`
	User             string    `json:"user"`
	EndUser          string    `json:"end_user"`
	SessionID        string    `json:"session_id"`
	Tags             string    `json:"request_tags"`
	Metadata         string    `json:"metadata"`
}

type metadata struct {
	TeamAlias string `json:"user_api_key_team_alias"`
	KeyAlias  string `json:"user_api_key_alias"`
	Error     struct {
		Class string `json:"error_class"`
	} `json:"error_information"`
	Usage struct {
		Prompt struct {
			Cached int64 `json:"cached_tokens"`
		} `json:"prompt_tokens_details"`
	} `json:"usage_object"`
}

// Rows returns a recording's rows as the table would: times in milliseconds, and only the first row with each id.
func Rows(t testing.TB, name string) []spendlog.Row {
	t.Helper()
	var rows []spendlog.Row
	for _, text := range Lines(t, name) {
		var l line
		var m metadata
		require.NoError(t, json.Unmarshal(text, &l))
		require.NoError(t, json.Unmarshal([]byte(l.Metadata), &m))
		if slices.ContainsFunc(rows, func(r spendlog.Row) bool { return r.RequestID == l.RequestID }) {
			continue
		}
		rows = append(rows, spendlog.Row{
			RequestID: l.RequestID, CallType: l.CallType,
			Start: l.Start.Round(time.Millisecond), End: l.End.Round(time.Millisecond), CompletionStart: new(l.CompletionStart.Round(time.Millisecond)),
			Spend: l.Spend, PromptTokens: l.PromptTokens, CompletionTokens: l.CompletionTokens, Status: l.Status, CacheHit: l.CacheHit,
			Model: l.Model, ModelGroup: l.ModelGroup, Provider: l.Provider, Team: l.Team, Key: l.Key, User: l.User, EndUser: l.EndUser,
			APIBase: l.APIBase, Organization: l.Organization, SessionID: l.SessionID, Tags: l.Tags, TeamAlias: m.TeamAlias, KeyAlias: m.KeyAlias, ErrorClass: m.Error.Class,
			CachedTokens: strconv.FormatInt(m.Usage.Prompt.Cached, 10),
		})
	}
	return rows
}
