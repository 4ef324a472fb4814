package ingestextension

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestKindsOfUnservedRoutes(t *testing.T) {
	for route, want := range map[string]string{
		"v2/prompts/folder/scores": "prompts", "prompts": "prompts", "scores": "scores", "v3/scores": "scores", "media/id": "media",
		"ingestion": "ingestion", "projects": "projects", "dataset-run-items": "datasets", "v2": "other", "": "other", "chosen-by-a-caller": "other",
	} {
		assert.Equal(t, want, kindOf(route), route)
	}
}
