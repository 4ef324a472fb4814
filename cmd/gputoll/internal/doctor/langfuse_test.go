package doctor

import (
	"fmt"
	"strings"
	"testing"

	"github.com/gputoll/gputoll/costsvc/api"
	"github.com/gputoll/gputoll/internal/standin/langfusetest"
)

func TestLinksNeedTheRightProjectID(t *testing.T) {
	project := langfusetest.Project{PublicKey: "pk", SecretKey: "SECRET"}
	server := langfusetest.New(project)
	defer server.Close()
	nameless := answering(t, 200, `{"data": [], "error": "SECRET"}`)
	with := func(host, id string) string {
		return strings.Replace(langfuseAt(host), "}", ", project_id: "+id+"}", 1)
	}
	for text, want := range map[string]string{
		langfuseAt(server.URL): "", with(server.URL, project.ID()): "", with(nameless, "given"): "unchecked langfuse.links: names no project",
		with(server.URL, "other"): "problem langfuse.links: " + project.ID(), langfuseAt(nameless): "warning langfuse.links: langfuse.project_id",
	} {
		expect(t, newDoctor(t, text).checkLangfuse(t.Context()), lines(want)...)
	}
}

func TestUnservedRequestsAreFoundInEveryCollector(t *testing.T) {
	page := func(kind string) string {
		return answering(t, 200, fmt.Sprintf("otelcol_llm_ingest_unserved_requests{kind=%q} 2\n", kind))
	}
	for _, c := range []struct{ own, collectors, want string }{
		{page("projects"), "", ""},
		{page("prompts"), page("prompts") + ", " + page("media"), "warning sdk: media 2, prompts 4"},
		{page("ingestion"), hangingUp(t), "unchecked sdk: cannot be scraped; warning sdk: scores"},
		{answering(t, 200, "gputoll_leader 1\n"), "", "unchecked sdk: alerts.collectors"},
		{answering(t, 401, "{}"), "", "unchecked sdk: GPUTOLL_TOKEN"},
	} {
		d := newDoctor(t, "alerts: {collectors: ["+c.collectors+"]}")
		d.API = &api.Client{URL: c.own}
		expect(t, d.checkSDKs(t.Context()), lines(c.want)...)
	}
}
