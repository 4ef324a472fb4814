// Package web is the built-in page. It is static: its scripts read the JSON API. docs/page.md describes it.
package web

import (
	"bytes"
	"crypto/sha256"
	"embed"
	"fmt"
	"html/template"
	"io/fs"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/gputoll/gputoll/costsvc/export"
	"github.com/gputoll/gputoll/costsvc/internal/webpage"
)

// SampleIssuer is the demo's statements.issuer. It marks the page, and the statements themselves, as made up.
const SampleIssuer = "gputoll demo (sample data)"

//go:embed index.html assets
var embedded embed.FS

// contentTypes does not rely on the host's table: a browser refuses a module of the wrong type.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".svg":  "image/svg+xml",
}

type file struct {
	content           []byte
	contentType, etag string
}

func newFile(name string, content []byte) file {
	return file{content, contentTypes[path.Ext(name)], fmt.Sprintf(`"%.12x"`, sha256.Sum256(content))}
}

// Page serves / and /assets/.
type Page struct {
	files map[string]file
}

// New returns the page for statements of the given issuer, with times in UTC.
func New(issuer string) (*Page, error) { return NewInZone(issuer, time.UTC) }

// NewInZone is New with times in the given zone.
func NewInZone(issuer string, zone *time.Location) (*Page, error) {
	names, err := fs.Glob(embedded, "assets/*")
	if err != nil {
		return nil, err
	}
	index, err := renderIndex(issuer == SampleIssuer, zone, names)
	if err != nil {
		return nil, err
	}
	page := &Page{files: map[string]file{"/": newFile("index.html", index)}}
	for _, name := range names {
		content, err := embedded.ReadFile(name)
		if err != nil {
			return nil, err
		}
		page.files["/"+name] = newFile(name, content)
	}
	return page, nil
}

func (p *Page) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	found, exists := p.files[r.URL.Path]
	if !exists {
		http.NotFound(w, r)
		return
	}
	webpage.SetHeaders(w.Header(), found.contentType)
	w.Header().Set("ETag", found.etag)
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(found.content))
}

type download struct {
	Format                   export.Format
	Extension, Name, Purpose string
}

func downloadOf(format export.Format) download {
	d := download{Format: format, Extension: format.Extension(), Name: strings.ToUpper(string(format))}
	switch format {
	case export.XLSX:
		d.Name, d.Purpose = "Excel", "Summary, lines and method"
	case export.CSV:
		d.Purpose = "One row for each line"
	case export.CSVEuropean:
		d.Name, d.Purpose = "CSV, European", "Semicolons, decimal commas"
	case export.FOCUS:
		d.Purpose = "For FinOps tools"
	case export.Journal:
		d.Name, d.Purpose = "Journal", "Debits and credits for the ERP"
	case export.JSON:
		d.Purpose = "For programs"
	}
	return d
}

func renderIndex(sample bool, zone *time.Location, assets []string) ([]byte, error) {
	index, err := template.ParseFS(embedded, "index.html")
	if err != nil {
		return nil, err
	}
	view := struct {
		Sample    bool
		Zone      string
		Modules   []string
		Downloads []download
	}{Sample: sample, Zone: zone.String(), Modules: slices.DeleteFunc(slices.Clone(assets), func(name string) bool { return path.Ext(name) != ".js" })}
	for _, format := range export.Formats {
		view.Downloads = append(view.Downloads, downloadOf(format))
	}
	var out bytes.Buffer
	err = index.Execute(&out, view)
	return out.Bytes(), err
}
