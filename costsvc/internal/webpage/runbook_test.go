package webpage_test

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/gputoll/gputoll/costsvc/internal/webpage"
)

func TestARunbookIsAPageOnlyForThoseWhoPreferHTML(t *testing.T) {
	const text = "# Name\n\nRun `gputoll trace <id>`, and see [a schedule](../prices.md#when).\n\n| a |\n|---|\n| b |\n\n<script>alert(1)</script>\n"
	ask := func(accept string) *httptest.ResponseRecorder {
		request, answer := httptest.NewRequest(http.MethodGet, "/runbooks/Name", nil), httptest.NewRecorder()
		request.Header.Set("Accept", accept)
		require.NoError(t, webpage.ServeRunbook(answer, request, "Name", []byte(text)))
		return answer
	}
	for _, accept := range []string{"", "*/*", "text/plain", "application/json", "text/html;q=0.1, text/plain"} {
		assert.Equal(t, text, ask(accept).Body.String(), accept)
	}
	page := ask("text/html,application/xhtml+xml,*/*;q=0.8")
	assert.Contains(t, page.Header().Get("Content-Security-Policy"), "default-src 'none'")
	for _, part := range []string{"<title>Name · ", "<h1>Name</h1>", "<code>gputoll trace &lt;id&gt;</code>", "a schedule (<code>docs/prices.md</code>)", "<td>b</td>"} {
		assert.Contains(t, page.Body.String(), part)
	}
	assert.NotContains(t, page.Body.String(), "<script")
}
