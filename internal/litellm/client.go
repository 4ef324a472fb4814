// Package litellm reads a LiteLLM proxy's deployments and works out the prices that it should have.
package litellm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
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
	// Name is the model_name that clients ask for. Several deployments can share it.
	Name string
	// Model is litellm_params.model, usually with its provider in front.
	Model string
	// Provider is "" unless the proxy names it apart from Model.
	Provider string
	APIBase  string
	Prices   Prices
}

// Prices are US dollars per token. Nil means not set.
type Prices struct {
	Input     *decimal.Decimal `json:"input_cost_per_token"`
	Output    *decimal.Decimal `json:"output_cost_per_token"`
	CacheRead *decimal.Decimal `json:"cache_read_input_token_cost"`
}

// reportedPrices are raw because the proxy may mask any value whose key contains "token".
type reportedPrices struct {
	Input     json.RawMessage `json:"input_cost_per_token"`
	Output    json.RawMessage `json:"output_cost_per_token"`
	CacheRead json.RawMessage `json:"cache_read_input_token_cost"`
}

type modelInfo struct {
	Name   string `json:"model_name"`
	Params struct {
		reportedPrices
		Model    string `json:"model"`
		Provider string `json:"custom_llm_provider"`
		APIBase  string `json:"api_base"`
	} `json:"litellm_params"`
	Info reportedPrices `json:"model_info"`
}

// Deployments returns the deployments that the key may see.
func (c *Client) Deployments(ctx context.Context) ([]Deployment, error) {
	base, err := outbound.ParseURL(c.URL)
	if err != nil {
		return nil, fmt.Errorf("the proxy's address %w", err)
	}
	address := base.JoinPath(modelInfoRoute).String()
	shown := outbound.Shown(address)
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	if c.Key != "" {
		request.Header.Set("Authorization", "Bearer "+c.Key)
	}
	response, err := cmp.Or(c.HTTP, http.DefaultClient).Do(request)
	if err != nil {
		return nil, fmt.Errorf("cannot reach %s: %w", shown, outbound.Cause(err))
	}
	defer response.Body.Close()
	// A refusal's body is left out, because it can quote the key.
	switch response.StatusCode {
	case http.StatusOK:
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusBadRequest: // 400: a wrong key, on a proxy without a database
		return nil, fmt.Errorf("%s answered %s: check LITELLM_MASTER_KEY", shown, response.Status)
	default:
		return nil, fmt.Errorf("%s answered %s", shown, response.Status)
	}
	deployments, err := readDeployments(io.LimitReader(response.Body, maxAnswerBytes))
	if err != nil {
		return nil, fmt.Errorf("%s does not answer like a LiteLLM proxy: %w", shown, err)
	}
	return deployments, nil
}

func readDeployments(body io.Reader) ([]Deployment, error) {
	var answer struct {
		Data []modelInfo `json:"data"`
	}
	if err := json.NewDecoder(body).Decode(&answer); err != nil {
		return nil, err
	}
	if answer.Data == nil {
		return nil, errors.New("there is no list of models")
	}
	deployments := make([]Deployment, len(answer.Data))
	for i, m := range answer.Data {
		deployments[i] = Deployment{
			Name: m.Name, Model: m.Params.Model, Provider: m.Params.Provider, APIBase: m.Params.APIBase,
			Prices: Prices{
				firstPrice(m.Params.Input, m.Info.Input), firstPrice(m.Params.Output, m.Info.Output), firstPrice(m.Params.CacheRead, m.Info.CacheRead),
			},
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
