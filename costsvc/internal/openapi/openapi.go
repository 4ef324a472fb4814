// Package openapi writes an OpenAPI 3.1 description from a table of routes and the Go types of their answers.
package openapi

import (
	"encoding/json"
	"errors"
	"reflect"
	"regexp"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/gputoll/gputoll/internal/transport/costapi"
)

// Operation describes one route.
type Operation struct {
	// Route is a pattern of http.ServeMux, with its method.
	Route, ID, Summary string
	// Token is the key under auth whose token it needs, or "".
	Token string
	// Scoped is the rule for a caller who may see only some teams. Without one they are refused, and a test fails.
	Scoped     ScopeRule
	Parameters []costapi.Parameter
	// Body and Answer are JSON, and Upload and Files the media types of anything else. With no Answer and no Files the status is 204.
	Body, Answer reflect.Type
	Upload       string
	Files        []string
}

// ScopeRule says what a route gives a caller who may see only some teams.
type ScopeRule string

// The rules.
const (
	// Shared is for an answer that holds nothing of any team.
	Shared ScopeRule = "shared"
	// Filtered is for a handler that reads only through costsvc/api/scope.go.
	Filtered ScopeRule = "filtered"
	Refused  ScopeRule = "refused"
)

type (
	document struct {
		OpenAPI    string                          `json:"openapi"`
		Info       info                            `json:"info"`
		Paths      map[string]map[string]operation `json:"paths"`
		Components components                      `json:"components"`
	}
	info struct {
		Title       string `json:"title"`
		Description string `json:"description"`
		Version     string `json:"version"`
	}
	components struct {
		Schemas         map[string]*jsonschema.Schema `json:"schemas"`
		SecuritySchemes map[string]securityScheme     `json:"securitySchemes"`
	}
	securityScheme struct {
		Type        string `json:"type"`
		Scheme      string `json:"scheme"`
		Description string `json:"description"`
	}
	operation struct {
		ID          string                `json:"operationId"`
		Summary     string                `json:"summary"`
		Security    []map[string][]string `json:"security,omitempty"`
		Scoped      ScopeRule             `json:"x-scoped-access,omitempty"`
		Parameters  []parameter           `json:"parameters,omitempty"`
		RequestBody *message              `json:"requestBody,omitempty"`
		Responses   map[string]message    `json:"responses"`
	}
	parameter struct {
		Name        string             `json:"name,omitempty"`
		In          string             `json:"in,omitempty"`
		Description string             `json:"description,omitempty"`
		Required    bool               `json:"required,omitempty"`
		Schema      *jsonschema.Schema `json:"schema"`
	}
	// message is a request's body or a response.
	message struct {
		Description string               `json:"description,omitempty"`
		Required    bool                 `json:"required,omitempty"`
		Headers     map[string]parameter `json:"headers,omitempty"`
		Content     map[string]media     `json:"content,omitempty"`
	}
	media struct {
		Schema *jsonschema.Schema `json:"schema,omitempty"`
	}
)

// Marshal returns the description of the operations.
func (d *Document) Marshal(operations []Operation) ([]byte, error) {
	all := document{
		OpenAPI: "3.1.0", Paths: make(map[string]map[string]operation),
		Info: info{"gputoll", "Amounts are decimal strings, and null means unknown. Later releases may add fields.", "1"},
		Components: components{d.components, map[string]securityScheme{
			"bearer": {"http", "bearer", "A token from the key under auth that the operation names. A token to close may also read."},
			"basic":  {"http", "basic", "Any user name, and such a token as the password."},
		}},
	}
	for _, o := range operations {
		method, path, _ := strings.Cut(strings.TrimSuffix(o.Route, "{$}"), " ")
		if all.Paths[path] == nil {
			all.Paths[path] = make(map[string]operation)
		}
		all.Paths[path][strings.ToLower(method)] = d.operation(o, path)
	}
	text, err := json.MarshalIndent(all, "", "  ")
	return append(text, '\n'), errors.Join(d.err, err)
}

var wildcard = regexp.MustCompile(`\{(\w+)\}`)

func (d *Document) operation(o Operation, path string) operation {
	described := operation{ID: o.ID, Summary: o.Summary, Scoped: o.Scoped}
	if o.Token != "" {
		described.Security = []map[string][]string{{"bearer": {o.Token}}, {"basic": {o.Token}}}
	}
	for _, name := range wildcard.FindAllStringSubmatch(path, -1) {
		described.Parameters = append(described.Parameters, parameter{Name: name[1], In: "path", Required: true, Schema: text()})
	}
	for _, p := range o.Parameters {
		described.Parameters = append(described.Parameters, parameter{p.Name, "query", p.Description, p.Required, schemaOf(p)})
	}
	if o.Body != nil || o.Upload != "" {
		described.RequestBody = &message{Required: true, Content: d.content(o.Body, o.Upload)}
	}
	status, success := "200", message{Description: "Success", Content: d.content(o.Answer, o.Files...)}
	if len(success.Content) == 0 {
		status = "204"
	}
	if strings.HasPrefix(path, "/api/") {
		success.Headers = map[string]parameter{costapi.IgnoredHeader: {Description: "The parameters that had no effect, if any", Schema: text()}}
	}
	// net/http itself refuses in plain text.
	described.Responses = map[string]message{
		status: success, "4XX": {Description: "A refusal", Content: d.content(d.refusal, "text/plain")}, "503": {Description: "A failure", Content: d.content(d.refusal)},
	}
	return described
}

func (d *Document) content(asJSON reflect.Type, others ...string) map[string]media {
	content := make(map[string]media)
	if asJSON != nil {
		content["application/json"] = media{d.reference(asJSON)}
	}
	for _, mediaType := range others {
		if mediaType != "" {
			content[mediaType] = media{}
		}
	}
	return content
}

func schemaOf(p costapi.Parameter) *jsonschema.Schema {
	switch value := text(p.Choices...); p.Kind {
	case costapi.List:
		if value.Enum != nil {
			value.Enum = append(value.Enum, "")
		}
		return &jsonschema.Schema{Type: "array", Items: value}
	case costapi.Integer:
		return &jsonschema.Schema{Type: "integer", Minimum: new(1.0)}
	case costapi.Boolean:
		return &jsonschema.Schema{Type: "boolean"}
	default:
		return value
	}
}
