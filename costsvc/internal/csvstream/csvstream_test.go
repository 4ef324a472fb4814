package csvstream

import (
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestAClientThatStopsReadingEndsTheWriting(t *testing.T) {
	ended := make(chan error)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		var err error
		for out, row := New(w, "endless.csv", time.Second), []string{strings.Repeat("x", 1000)}; err == nil; {
			err = out.Write(row)
		}
		ended <- err
	}))
	defer server.Close()
	response, err := server.Client().Get(server.URL)
	require.NoError(t, err)
	defer response.Body.Close()
	require.ErrorIs(t, <-ended, os.ErrDeadlineExceeded)
}
