package api_test

import (
	"flag"
	"net/http"
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite docs/openapi.json")

func TestOpenAPIFileIsCurrent(t *testing.T) {
	const path = "../../docs/openapi.json"
	served := newRig(t).send(t, "GET openapi.json", "")
	require.Equal(t, http.StatusOK, served.status, served.body)
	if *update {
		require.NoError(t, os.WriteFile(path, []byte(served.body), 0o600))
	}
	kept, err := os.ReadFile(path)
	require.NoError(t, err)
	assert.Equal(t, served.body, string(kept), "run make generate")
}
