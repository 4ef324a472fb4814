//go:build live

package e2e

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"strings"

	"github.com/stretchr/testify/assert"
)

// These are a modelServer's routes. Their ids and usage have vLLM's form, with --enable-prompt-tokens-details.

// parameters is what the routes read of a request's body.
type parameters struct {
	Model         string `json:"model"`
	Stream        bool   `json:"stream"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
}

func (j *job) parameters() (p parameters) {
	assert.NoError(j.server.t, json.Unmarshal(j.body, &p))
	return p
}

func with(base, more object) object {
	all := maps.Clone(base)
	maps.Copy(all, more)
	return all
}

func answerJSON(w http.ResponseWriter, body object) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(body) // the caller may have gone
}

// event sends a piece of a stream. One with a type is named for it.
func (j *job) event(data object) {
	j.answer.Header().Set("Content-Type", "text/event-stream")
	if name, typed := data["type"]; typed {
		fmt.Fprintf(j.answer, "event: %s\n", name)
	}
	text, err := json.Marshal(data)
	assert.NoError(j.server.t, err) //nolint:testifylint // this runs in a goroutine of its own
	fmt.Fprintf(j.answer, "data: %s\n\n", text)
	_ = http.NewResponseController(j.answer).Flush()
}

func (j *job) chat() {
	p, id := j.parameters(), "chatcmpl-"+j.base
	head := object{"id": id, "object": "chat.completion", "created": j.arrived.Unix(), "model": p.Model}
	message := object{"role": "assistant", "content": litellmAnswer}
	usage := object{"prompt_tokens": j.Input, "completion_tokens": j.Output, "total_tokens": j.Input + j.Output}
	if j.Cached > 0 {
		usage["prompt_tokens_details"] = object{"cached_tokens": j.Cached}
	}
	if !p.Stream {
		j.finish(id)
		answerJSON(j.answer, with(head, object{"choices": []object{{"index": 0, "message": message, "finish_reason": "stop"}}, "usage": usage}))
		return
	}
	head["object"] = "chat.completion.chunk"
	for range 3 {
		if j.event(with(head, object{"choices": []object{{"index": 0, "delta": message}}})); !j.step() {
			return
		}
	}
	j.finish(id)
	j.event(with(head, object{"choices": []object{{"index": 0, "delta": object{"content": ""}, "finish_reason": "stop"}}}))
	// On the way to the provider LiteLLM does not ask for usage, so the provider sends it unasked.
	if p.StreamOptions.IncludeUsage || j.server.traces == nil {
		j.event(with(head, object{"choices": []object{}, "usage": usage}))
	}
	fmt.Fprint(j.answer, "data: [DONE]\n\n")
}

// embeddings does the order once for each text.
func (j *job) embeddings() {
	const dimensions = 4096
	vector := json.RawMessage("[" + strings.Repeat("0.0123456789,", dimensions-1) + "1.0]")
	var ids []string
	var data []object
	for i := range orderPattern.FindAll(j.body, -1) {
		ids = append(ids, fmt.Sprintf("embd-%s-%d", j.base, i))
		data = append(data, object{"index": i, "object": "embedding", "embedding": vector})
	}
	j.finish(ids...)
	tokens := j.Input * int64(len(ids))
	answerJSON(j.answer, object{
		"id": "embd-" + j.base, "object": "list", "created": j.arrived.Unix(), "model": j.parameters().Model, "data": data,
		"usage": object{"prompt_tokens": tokens, "total_tokens": tokens, "completion_tokens": 0},
	})
}

func (j *job) responses() {
	p, id := j.parameters(), "resp_"+j.base
	begun := object{
		"id": id, "object": "response", "created_at": j.arrived.Unix(), "model": p.Model, "status": "in_progress", "output": []object{},
		"parallel_tool_calls": true, "tool_choice": "auto", "tools": []object{},
	}
	whole := with(begun, object{
		"status": "completed",
		"output": []object{{
			"id": "msg_" + j.base, "type": "message", "role": "assistant", "status": "completed",
			"content": []object{{"type": "output_text", "text": litellmAnswer, "annotations": []object{}}},
		}},
		"usage": object{
			"input_tokens": j.Input, "output_tokens": j.Output, "total_tokens": j.Input + j.Output,
			"input_tokens_details": object{"cached_tokens": j.Cached}, "output_tokens_details": object{"reasoning_tokens": 0},
		},
	})
	j.server.mu.Lock()
	j.server.stored[id] = whole
	j.server.mu.Unlock()
	if !p.Stream {
		j.finish(id)
		answerJSON(j.answer, whole)
		return
	}
	if j.event(object{"type": "response.created", "sequence_number": 0, "response": begun}); j.step() {
		j.finish(id)
		j.event(object{"type": "response.completed", "sequence_number": 1, "response": whole})
	}
}

func (m *modelServer) storedResponse(w http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if response, found := m.stored[r.PathValue("id")]; found {
		answerJSON(w, response)
	} else {
		http.NotFound(w, r)
	}
}

// messages wraps a chat request, whose id it keeps. In Anthropic's usage the input leaves out the cached tokens.
func (j *job) messages() {
	p, id := j.parameters(), "chatcmpl-"+j.base
	usage := object{"input_tokens": j.Input - j.Cached, "cache_read_input_tokens": j.Cached, "output_tokens": j.Output}
	message := object{"id": id, "type": "message", "role": "assistant", "model": p.Model}
	if !p.Stream {
		j.finish(id)
		answerJSON(j.answer, with(message, object{"content": []object{{"type": "text", "text": litellmAnswer}}, "stop_reason": "end_turn", "usage": usage}))
		return
	}
	j.event(object{"type": "message_start", "message": with(message, object{"content": []object{}, "usage": with(usage, object{"output_tokens": 0})})})
	j.event(object{"type": "content_block_start", "index": 0, "content_block": object{"type": "text", "text": ""}})
	j.event(object{"type": "content_block_delta", "index": 0, "delta": object{"type": "text_delta", "text": litellmAnswer}})
	if j.step() {
		j.finish(id)
		j.event(object{"type": "content_block_stop", "index": 0})
		j.event(object{"type": "message_delta", "delta": object{"stop_reason": "end_turn"}, "usage": usage})
		j.event(object{"type": "message_stop"})
	}
}

// transcription answers with neither an id nor tokens.
func (j *job) transcription() {
	j.finish("transcribe-" + j.base + "_0")
	answerJSON(j.answer, object{"text": litellmAnswer, "usage": object{"type": "duration", "seconds": 28}})
}
