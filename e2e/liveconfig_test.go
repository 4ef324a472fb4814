//go:build live

package e2e

// Prices of the provider, in USD per token.
const providerInputPrice, providerOutputPrice = 0.00000005, 0.00000045

// trafficConfig gives a proxy the models, the cache and the guardrail that the scenarios use.
func trafficConfig(engine, provider string) func(config object, self string) {
	return func(config object, self string) {
		deploy := func(name, model, base string, more object) {
			// With a price, LiteLLM reports a cost, which must not turn up as external.
			params := object{"model": model, "api_base": base, "api_key": "unused", "input_cost_per_token": 0.00000022, "output_cost_per_token": 0.0000011}
			config["model_list"] = append(config["model_list"].([]any), object{"model_name": name, "litellm_params": yamlNumbers(with(params, more))})
		}
		deploy("large", "hosted_vllm/acme/large", engine+"/v1", nil)
		deploy("large-anthropic", "anthropic/acme/large", engine, nil)
		deploy("large-by-proxy", "litellm_proxy/large", self, object{"api_key": teamKey(innerTeam)})
		deploy("embed", "hosted_vllm/acme/embed", engine+"/v1", nil)
		deploy("embed-openai", "openai/acme/embed", engine+"/v1", nil)
		deploy("whisper", "hosted_vllm/acme/whisper", engine+"/v1", nil)
		deploy("stuck", "hosted_vllm/acme/large", engine+"/stuck/v1", object{"timeout": 0.3})
		deploy("open", "hosted_vllm/openai/gpt-oss-120b", engine+"/down/v1", nil)
		deploy("open-cloud", "deepinfra/openai/gpt-oss-120b", provider+"/v1",
			object{"input_cost_per_token": providerInputPrice, "output_cost_per_token": providerOutputPrice})

		config["router_settings"] = object{"num_retries": 0, "disable_cooldowns": true, "fallbacks": []object{{"open": []string{"open-cloud"}}}}
		config["guardrails"] = []object{{"guardrail_name": "refuse-answers", "litellm_params": object{"guardrail": "traffic.RefuseAnswers", "mode": "post_call"}}}
		config["general_settings"] = with(config["general_settings"].(object), object{"custom_auth": "traffic.authenticate"})
		config["litellm_settings"] = with(config["litellm_settings"].(object), object{
			"cache": true, "cache_params": object{"type": "local", "supported_call_types": []string{"aembedding"}},
		})
	}
}
