//go:build live

package e2e

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"testing"
)

// caller is one team's client of a live proxy. Its methods return errors, because several run at once.
type caller struct {
	order
	t     *testing.T
	proxy *litellm
	// key has the form that testdata/litellm/traffic.py admits.
	key string
}

func teamKey(team string) string { return "sk-team-" + team }

// open makes a request, and returns the unread answer if it has the status.
func (c caller) open(method, path, contentType string, body []byte, status int) (io.ReadCloser, error) {
	request, err := http.NewRequestWithContext(c.t.Context(), method, c.proxy.url+path, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.key)
	request.Header.Set("Content-Type", contentType)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != status {
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		return nil, fmt.Errorf("%s %s: %s: %.2000s", method, path, response.Status, text)
	}
	return response.Body, nil
}

func (c caller) openJSON(path string, body object, status int) (io.ReadCloser, error) {
	text, err := json.Marshal(body)
	if err != nil {
		return nil, err
	}
	return c.open(http.MethodPost, path, "application/json", text, status)
}

func readToEnd(answer io.ReadCloser, err error) error {
	if err != nil {
		return err
	}
	_, err = io.Copy(io.Discard, answer)
	return errors.Join(err, answer.Close())
}

func (c caller) post(path string, body object) error {
	return readToEnd(c.openJSON(path, body, http.StatusOK))
}

// conversation is the body of a request for a chat or for a message.
func (c caller) conversation(model string, more object) object {
	return with(object{"model": model, "max_tokens": 4096, "messages": []object{{"role": "user", "content": c.prompt()}}}, more)
}

func (c caller) chat(model string, more object) error {
	return c.post("/v1/chat/completions", c.conversation(model, more))
}

func (c caller) failToChat(model string, more object, status int) error {
	return readToEnd(c.openJSON("/v1/chat/completions", c.conversation(model, more), status))
}

// abandonStream hangs up after the first piece of an answer.
func (c caller) abandonStream() error {
	answer, err := c.openJSON("/v1/chat/completions", c.conversation("large", object{"stream": true}), http.StatusOK)
	if err != nil {
		return err
	}
	_, err = bufio.NewReader(answer).ReadString('\n')
	return errors.Join(err, answer.Close())
}

func (c caller) embed(model string, texts int) error {
	var input []string
	for i := range texts {
		input = append(input, fmt.Sprintf("%s, text %d", c.prompt(), i))
	}
	return c.post("/v1/embeddings", object{"model": model, "input": input})
}

func (c caller) respondAndFetchTwice() error {
	answer, err := c.openJSON("/v1/responses", object{"model": "large", "input": c.prompt()}, http.StatusOK)
	if err != nil {
		return err
	}
	var response completion
	if err := errors.Join(json.NewDecoder(answer).Decode(&response), answer.Close()); err != nil {
		return err
	}
	fetch := func() error {
		return readToEnd(c.open(http.MethodGet, "/v1/responses/"+response.ID, "application/json", nil, http.StatusOK))
	}
	return errors.Join(fetch(), fetch())
}

func (c caller) transcribe() error {
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	file, err := form.CreateFormFile("file", "speech.wav")
	if err != nil {
		return err
	}
	_, err = io.WriteString(file, "the sound of "+c.team)
	if err := errors.Join(err, form.WriteField("model", "whisper"), form.WriteField("prompt", c.prompt()), form.Close()); err != nil {
		return err
	}
	return readToEnd(c.open(http.MethodPost, "/v1/audio/transcriptions", form.FormDataContentType(), body.Bytes(), http.StatusOK))
}

func tools(n int) (list []object) {
	for i := range n {
		list = append(list, object{"type": "function", "function": object{
			"name": fmt.Sprintf("tool_%d", i), "description": "Looks something up.",
			"parameters": object{"type": "object", "properties": object{"query": object{"type": "string"}}},
		}})
	}
	return list
}
