package litellm

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/gputoll/gputoll/costsvc/pricing"
	"github.com/gputoll/gputoll/internal/model/engine"
)

func TestSubjectOf(t *testing.T) {
	priced := Prices{Input: &floor}
	for d, want := range map[Deployment]pricing.Subject{
		{Name: "chat", Model: "hosted_vllm/acme/m", APIBase: "http://vllm-a.llm.svc:8000/v1"}: {
			Model: "acme/m", PublicModel: "chat", Provider: "hosted_vllm", Service: "vllm-a", Served: true,
		},
		{Model: "acme/m", Provider: "hosted_vllm"}:                               {Model: "acme/m", Provider: "hosted_vllm", Served: true},
		{Model: "openai/m", APIBase: "http://10.0.0.5:8000/v1", Prices: priced}:  {Model: "m", Provider: "openai", Served: true, GatewayPriced: true},
		{Model: "openai/m", APIBase: "https://api.example.com/v1"}:               {Model: "m", Provider: "openai"},
		{Model: "openai/m", APIBase: "https://api.example.com", Prices: priced}:  {Model: "m", Provider: "openai", GatewayPriced: true},
		{Model: "azure/gpt", APIBase: "https://tenant.example.com/deployments/"}: {Model: "gpt", Provider: "azure", GatewayPriced: true},
		{Model: "gpt-4o"}: {Model: "gpt-4o", GatewayPriced: true},
	} {
		want.Endpoint = string(engine.ParseAddress(d.APIBase))
		assert.Equal(t, want, SubjectOf(d), "%+v", d)
	}
}
