package api

import (
	"net/http"
	"reflect"
	"slices"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/gputoll/gputoll/costsvc/internal/csvstream"
	"github.com/gputoll/gputoll/costsvc/internal/openapi"
	"github.com/gputoll/gputoll/costsvc/internal/requestlog"
	"github.com/gputoll/gputoll/costsvc/ledger"
	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/costsvc/statement"
	"github.com/gputoll/gputoll/internal/model/match"
	"github.com/gputoll/gputoll/internal/transport/costapi"
)

//go:generate go test -run TestOpenAPIFileIsCurrent . -update

const openAPIRoute = "/api/v1/openapi.json"

var openAPIDocument = sync.OnceValues(func() ([]byte, error) {
	d := openapi.New(reflect.TypeFor[Error]())
	openapi.Text[pricing.Zone](d)
	openapi.Text[pricing.GPUCount](d)
	openapi.Text[statement.Month](d)
	openapi.Amount[statement.Money](d)
	openapi.Text[ledger.Group](d, requestlog.GroupNames()...)
	openapi.Text[match.Status](d, filterChoices["status"]...)
	openapi.Text[pricing.State](d, filterChoices["pricing"]...)
	openapi.Text[statement.Cause](d, filterChoices["cause"]...)
	openapi.Text[statement.Status](d, texts(statement.Open, statement.Closed)...)
	openapi.Text[costapi.Effect](d, texts(costapi.Added, costapi.Removed, costapi.Changed)...)

	perMillion := d.Component(reflect.TypeFor[PerMillion]())
	perMillion.Type, perMillion.Types = "", []string{"null", "object"}
	request, row := d.Component(reflect.TypeFor[Request]()), d.Component(reflect.TypeFor[UsageRow]())
	for _, field := range requestLabels {
		request.Properties[field.Name] = &jsonschema.Schema{Type: "string"}
	}
	for _, group := range requestlog.GroupNames() {
		row.Properties[group] = &jsonschema.Schema{Type: "string"}
	}
	percentiles := csvstream.Names(csvstream.ColumnsOf[costapi.Percentiles]())
	row.Required = slices.DeleteFunc(row.Required, func(name string) bool { return slices.Contains(percentiles, name) })
	return d.Marshal(operations)
})

func getOpenAPI(w http.ResponseWriter, _ *http.Request) error {
	document, err := openAPIDocument()
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	_, err = w.Write(document)
	return err
}
