package redactprocessor

import "github.com/gputoll/gputoll/internal/model/settings"

// Content says what becomes of prompts and completions.
type Content = settings.Content

// The two choices.
const (
	ContentDrop = settings.ContentDrop
	ContentKeep = settings.ContentKeep
)

// Config is the configuration of llm_redact.
type Config struct {
	Content Content `mapstructure:"content"`
	// Teams overrides Content by team id.
	Teams map[string]Content `mapstructure:"teams"`
	// Allow lists globs for further attributes that gateway and engine spans may keep.
	Allow []string `mapstructure:"allow"`
}
