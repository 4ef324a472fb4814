package engine

import (
	"slices"
	"strings"

	"github.com/gputoll/gputoll/internal/model/glob"
)

// protocols are LiteLLM's providers that name an API or a server program, and so can lead to one's own GPUs.
var protocols = strings.Fields(`openai openai_like aiohttp_openai custom_openai text-completion-openai custom anthropic litellm_proxy
	cohere jina_ai infinity huggingface nvidia_nim triton xinference ollama ollama_chat lm_studio llamafile
	oobabooga petals lemonade docker_model_runner sagemaker sagemaker_chat`)

// vendorHosts are where vendors answer those APIs.
var vendorHosts = strings.Fields(`api.openai.com *.api.openai.com *.openai.azure.com *.ai.azure.com api.anthropic.com api.cohere.ai api.cohere.com api.jina.ai
	router.huggingface.co integrate.api.nvidia.com ai.api.nvidia.com ollama.com openrouter.ai api.groq.com api.together.xyz api.together.ai
	api.deepinfra.com api.fireworks.ai api.mistral.ai api.deepseek.com api.x.ai api.cerebras.ai api.sambanova.ai
	generativelanguage.googleapis.com bedrock-runtime.*.amazonaws.com`)

// IsProvider reports whether LiteLLM's provider leads to nothing but an engine.
func IsProvider(provider string) bool {
	return find(func(e *Engine) bool { return slices.Contains(e.Providers, provider) }) != nil
}

// IsProtocol reports whether only the address tells whose model is behind the provider. So it is where none is known.
func IsProtocol(provider string) bool { return provider == "" || slices.Contains(protocols, provider) }

// IsVendor reports whether a call to a provider at an address, which may be unknown, cannot have reached an engine.
func IsVendor(provider string, address Address) bool {
	return (!IsProvider(provider) && !IsProtocol(provider)) || (address != "" && glob.Any(vendorHosts, address.Host()))
}
