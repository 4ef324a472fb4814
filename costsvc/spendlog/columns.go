package spendlog

import (
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
)

const metadataColumn = "metadata"

// requiredColumns are in every version of the table.
var requiredColumns = []string{"request_id", "startTime", "endTime", "model", "spend", "prompt_tokens", "completion_tokens"}

// optionalColumns may be withheld, so that a role that was set up before gputoll read them keeps working.
var optionalColumns = []string{"organization_id", "api_base"}

// field says where one part of a Row comes from: its column, else the first of its paths in metadata.
type field struct {
	column string
	paths  []string
	// into points into the Row.
	into any
}

// fields is all that is ever selected. The prompt columns are not in it, and neither is the whole of metadata.
func (r *Row) fields() []field {
	return []field{
		{"request_id", nil, &r.RequestID},
		{"call_type", nil, &r.CallType},
		{"startTime", nil, &r.Start},
		{"endTime", nil, &r.End},
		{"completionStartTime", nil, &r.CompletionStart},
		{"spend", nil, &r.Spend},
		{"prompt_tokens", nil, &r.PromptTokens},
		{"completion_tokens", nil, &r.CompletionTokens},
		{"status", []string{"status"}, &r.Status},
		{"cache_hit", nil, &r.CacheHit},
		{"model", nil, &r.Model},
		{"model_group", nil, &r.ModelGroup},
		{"custom_llm_provider", nil, &r.Provider},
		{"api_base", nil, &r.APIBase},
		{"organization_id", []string{"user_api_key_org_id"}, &r.Organization},
		{"team_id", []string{"user_api_key_team_id"}, &r.Team},
		{"api_key", nil, &r.Key},
		{"user", nil, &r.User},
		{"end_user", nil, &r.EndUser},
		{"session_id", nil, &r.SessionID},
		{"litellm_call_id", []string{"litellm_call_id"}, &r.CallID},
		{"request_tags", nil, &r.Tags},
		{"", []string{"user_api_key_team_alias"}, &r.TeamAlias},
		{"", []string{"user_api_key_alias"}, &r.KeyAlias},
		{"", []string{"response_id"}, &r.ResponseID},
		{"", []string{"error_information,error_class"}, &r.ErrorClass},
		{"", []string{
			"usage_object,prompt_tokens_details,cached_tokens",
			"additional_usage_values,prompt_tokens_details,cached_tokens",
			"additional_usage_values,cache_read_input_tokens",
		}, &r.CachedTokens},
		{"", []string{"additional_usage_values,input_tokens"}, &r.UncachedTokens},
		{"", []string{
			"usage_object,completion_tokens_details,reasoning_tokens",
			"additional_usage_values,completion_tokens_details,reasoning_tokens",
		}, &r.ReasoningTokens},
	}
}

// columns maps each column of the table to whether this role may read it.
type columns map[string]bool

// check refuses a table that would be misread. A column that is there but
// withheld would, for one, turn failures into successes. Only metadata and optionalColumns may be withheld.
func (c columns) check() error {
	if missing := slices.DeleteFunc(slices.Clone(requiredColumns), func(name string) bool { _, has := c[name]; return has }); len(missing) > 0 {
		return fmt.Errorf("%q lacks the columns %s", tableName, strings.Join(missing, ", "))
	}
	var withheld []string
	for _, f := range new(Row).fields() {
		if readable, has := c[f.column]; has && !readable && !slices.Contains(optionalColumns, f.column) {
			withheld = append(withheld, pgx.Identifier{f.column}.Sanitize())
		}
	}
	if len(withheld) > 0 {
		return fmt.Errorf("the database role needs GRANT SELECT (%s) ON %q", strings.Join(withheld, ", "), tableName)
	}
	return nil
}

// selectList has one expression for each of a Row's fields.
func (c columns) selectList() string {
	var list []string
	for _, f := range new(Row).fields() {
		list = append(list, c.expression(f))
	}
	return strings.Join(list, ", ")
}

func (c columns) expression(f field) string {
	column := "NULL"
	if c[f.column] {
		column = pgx.Identifier{f.column}.Sanitize()
	}
	switch f.into.(type) {
	case *int64:
		return "coalesce(" + column + "::bigint, 0)"
	case *float64:
		return "coalesce(" + column + "::float8, 0)"
	case *string:
		choices := []string{"nullif(" + column + "::text, '')"}
		for _, path := range f.paths {
			if c[metadataColumn] {
				choices = append(choices, metadataColumn+" #>> '{"+path+"}'")
			}
		}
		return "coalesce(" + strings.Join(choices, ", ") + ", '')"
	}
	if !c[f.column] {
		return "NULL::timestamp"
	}
	return column
}
