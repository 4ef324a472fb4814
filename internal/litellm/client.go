// Package litellm reads a LiteLLM proxy's deployments, works out the prices that it should have, and writes them.
package litellm

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/gputoll/gputoll/internal/transport/outbound"
)

const (
	modelInfoRoute = "/model/info"
	maxAnswerBytes = 64 << 20
	timeout        = 30 * time.Second
)

// Client calls a LiteLLM proxy.
type Client struct {
	URL, Key string
	// HTTP defaults to http.DefaultClient.
	HTTP *http.Client
}

// Deployment is one entry of the proxy's model_list.
type Deployment struct {
	ID string
	// InDatabase is false for a deployment of the proxy's YAML file, which its API cannot change.
	InDatabase bool
	// Name is the model_name that clients ask for. Several deployments can share it.
	Name string
	// Model is litellm_params.model, usually with its provider in front.
	Model string
	// Provider is "" unless the proxy names it apart from Model.
	Provider string
	APIBase  string
	Prices   Prices
	switches switches
}

// switches are the litellm_params that an update turns off unless it repeats them, because their default is not null.
type switches struct {
	PassThrough    isTrue `json:"use_in_pass_through,omitempty"`
	LiteLLMProxy   isTrue `json:"use_litellm_proxy,omitempty"`
	MergeReasoning isTrue `json:"merge_reasoning_content_in_choices,omitempty"`
}

// isTrue takes any value, because the proxy can give a null as the text None.
type isTrue bool

func (b *isTrue) UnmarshalJSON(value []byte) error {
	*b = string(value) == "true"
	return nil
}

// Prices are US dollars per token. Nil means not set.
type Prices struct {
	Input     *decimal.Decimal `json:"input_cost_per_token"`
	Output    *decimal.Decimal `json:"output_cost_per_token"`
	CacheRead *decimal.Decimal `json:"cache_read_input_token_cost"`
}

func (p Prices) inOrder() []*decimal.Decimal {
	return []*decimal.Decimal{p.Input, p.Output, p.CacheRead}
}

// reportedPrices are raw because the proxy may mask any value whose key contains "token".
type reportedPrices struct {
	Input     json.RawMessage `json:"input_cost_per_token"`
	Output    json.RawMessage `json:"output_cost_per_token"`
	CacheRead json.RawMessage `json:"cache_read_input_token_cost"`
}

// or fills in from other what is not set.
func (r reportedPrices) or(other reportedPrices) Prices {
	return Prices{firstPrice(r.Input, other.Input), firstPrice(r.Output, other.Output), firstPrice(r.CacheRead, other.CacheRead)}
}

type modelInfo struct {
	Name   string `json:"model_name"`
	Params struct {
		reportedPrices
		switches
		Model    string `json:"model"`
		Provider string `json:"custom_llm_provider"`
		APIBase  string `json:"api_base"`
	} `json:"litellm_params"`
	Info struct {
		reportedPrices
		ID         string `json:"id"`
		InDatabase bool   `json:"db_model"`
	} `json:"model_info"`
}

// Deployments returns the deployments that the key may see.
func (c *Client) Deployments(ctx context.Context) ([]Deployment, error) {
	answer, err := c.call(ctx, http.MethodGet, modelInfoRoute, nil)
	if err != nil {
		return nil, err
	}
	deployments, err := readDeployments(answer)
	if err != nil {
		return nil, fmt.Errorf("%s does not answer like a LiteLLM proxy: %w", outbound.Shown(c.URL), err)
	}
	return deployments, nil
}

// update sets prices, and returns those that the proxy says it has stored. The older POST /model/update loses the cached price.
func (c *Client) update(ctx context.Context, d Deployment, prices []Price) (Prices, error) {
	params := make(map[string]any)
	on, _ := json.Marshal(d.switches) // three booleans cannot fail, either way
	_ = json.Unmarshal(on, &params)
	for _, price := range prices {
		if !price.unknown {
			params[price.Key] = json.Number(price.USD.String())
		}
	}
	body, err := json.Marshal(map[string]any{"litellm_params": params})
	if err != nil {
		return Prices{}, err
	}
	answer, err := c.call(ctx, http.MethodPatch, "/model/"+url.PathEscape(d.ID)+"/update", body)
	var row modelInfo
	_ = json.Unmarshal(answer, &row) // it is reading back that decides
	return row.Params.or(reportedPrices{}), err
}

func (c *Client) call(ctx context.Context, method, route string, body []byte) ([]byte, error) {
	base, err := outbound.ParseURL(c.URL)
	if err != nil {
		return nil, fmt.Errorf("the proxy's address %w", err)
	}
	address := base.JoinPath(route).String()
	shown := outbound.Shown(address)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, address, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	if body != nil {
		request.Header.Set("Content-Type", "application/json")
	}
	if c.Key != "" {
		request.Header.Set("Authorization", "Bearer "+c.Key)
	}
	response, err := cmp.Or(c.HTTP, http.DefaultClient).Do(request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach %s: %w", shown, outbound.Cause(err))
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	switch status := response.StatusCode; {
	case status != http.StatusOK:
		return nil, fmt.Errorf("%s answered %d %s%s", shown, status, http.StatusText(status), causeOf(method, status, answer))
	case err != nil:
		return nil, fmt.Errorf("%s broke off its answer: %w", shown, outbound.Cause(err))
	}
	return answer, nil
}

// causeOf explains a refusal in words of its own, because the body can quote the key.
func causeOf(method string, status int, body []byte) string {
	says := func(text string) bool { return bytes.Contains(body, []byte(text)) }
	const keys = "LITELLM_MASTER_KEY or litellm.key"
	switch writing := method == http.MethodPatch; {
	case says("DB not connected"):
		return ": the proxy has no database, so its prices can only be set in its YAML file"
	case says("config-based model"):
		return ": the model is in the proxy's YAML file, which its API cannot change"
	case says("only supported for DB-stored"):
		return ": set general_settings.store_model_in_db: true in the proxy"
	case writing && (status == http.StatusUnauthorized || status == http.StatusForbidden):
		return ": to change a model, " + keys + " must be the master key or a proxy admin's"
	case writing && (status == http.StatusNotFound || status == http.StatusMethodNotAllowed):
		return ": the model has just been deleted, or this LiteLLM lacks the route"
	case writing:
		return ": the proxy's log says why"
	case status == http.StatusUnauthorized, status == http.StatusForbidden, status == http.StatusBadRequest: // 400: a wrong key, on a proxy without a database
		return ": check " + keys
	}
	return ""
}

func readDeployments(body []byte) ([]Deployment, error) {
	var answer struct {
		Data []modelInfo `json:"data"`
	}
	if err := json.Unmarshal(body, &answer); err != nil {
		return nil, err
	}
	if answer.Data == nil {
		return nil, errors.New("there is no list of models")
	}
	deployments := make([]Deployment, len(answer.Data))
	for i, m := range answer.Data {
		deployments[i] = Deployment{
			Name: m.Name, Model: m.Params.Model, Provider: m.Params.Provider, APIBase: m.Params.APIBase,
			ID: m.Info.ID, InDatabase: m.Info.InDatabase, Prices: m.Params.or(m.Info.reportedPrices), switches: m.Params.switches,
		}
	}
	return deployments, nil
}

func firstPrice(values ...json.RawMessage) *decimal.Decimal {
	const maxExponent = 400 // beyond any float, and arithmetic on more would not end
	for _, raw := range values {
		if price, err := decimal.NewFromString(strings.Trim(string(raw), `"`)); err == nil && max(price.Exponent(), -price.Exponent()) < maxExponent {
			return &price
		}
	}
	return nil
}
