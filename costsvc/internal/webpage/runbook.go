package webpage

import (
	"bytes"
	"html/template"
	"net/http"
	"regexp"
	"strings"

	"github.com/munnerz/goautoneg"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/extension"
)

var (
	markdown = goldmark.New(goldmark.WithExtensions(extension.Table))
	// manualLink leads to a page of the manual, which the service does not have.
	manualLink = regexp.MustCompile(`\[([^\]]+)\]\(\.\./([^)#]+)[^)]*\)`)

	runbookPage = template.Must(template.New("").Parse(`<!doctype html>
<html lang="en">
<head>
  <meta charset="utf-8">
  <meta name="viewport" content="width=device-width, initial-scale=1">
  <title>{{.Name}} · Runbook · gputoll</title>
  <link rel="icon" href="../assets/icon.svg">
  <link rel="stylesheet" href="../assets/page.css">
</head>
<body>
  <header><div class="bar"><a class="brand" href="../"><img src="../assets/icon.svg" alt="" width="24" height="24">gputoll</a><a href="../?view=alerts">Alerts now</a></div></header>
  <main><article class="card runbook">{{.Body}}</article></main>
</body>
</html>
`))
)

// ServeRunbook answers with a page if the client prefers HTML, and else with the Markdown.
func ServeRunbook(w http.ResponseWriter, r *http.Request, name string, text []byte) error {
	w.Header().Set("Vary", "Accept")
	if goautoneg.Negotiate(r.Header.Get("Accept"), []string{"text/plain", "text/html"}) != "text/html" {
		w.Header().Set("Content-Type", "text/plain; charset=utf-8")
		_, err := w.Write(text) //nolint:gosec // embedded text, served as text
		return err
	}
	var body bytes.Buffer
	if err := markdown.Convert(manualLink.ReplaceAll(text, []byte("$1 (`docs/$2`)")), &body); err != nil {
		return err
	}
	SetHeaders(w.Header(), "text/html; charset=utf-8")
	return runbookPage.Execute(w, struct {
		Name string
		Body template.HTML
	}{strings.TrimSuffix(name, ".md"), template.HTML(body.String())}) //nolint:gosec // goldmark leaves raw HTML out
}
