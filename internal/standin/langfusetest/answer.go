package langfusetest

import (
	"encoding/json"
	"net/http"
)

type answer struct {
	status     int
	retryAfter string
	body       any
}

type problem struct {
	Message string `json:"message,omitempty"`
	Error   string `json:"error,omitempty"`
	Code    string `json:"code,omitempty"`
}

// job is a part of the queue's job, which is the answer to an accepted export.
type job struct {
	Name string `json:"name"`
	ID   string `json:"id"`
}

func refusal(status int, message string) answer {
	return answer{status: status, body: problem{Message: message}}
}

func badRequest(fault string) answer {
	return answer{status: http.StatusBadRequest, body: problem{Error: fault}}
}

func (f failure) answer() answer {
	body := problem{Message: http.StatusText(f.status)}
	switch f.status {
	case http.StatusBadRequest:
		body = problem{Error: body.Message}
	case http.StatusForbidden:
		body = problem{Message: "Ingestion suspended: Usage threshold exceeded. Please upgrade your plan.", Error: "ForbiddenError"}
	case http.StatusTooManyRequests:
		body = problem{Message: "Rate limit exceeded", Code: "rate_limited"}
	}
	return answer{f.status, f.retryAfter, body}
}

// write sends JSON, as Langfuse does even to protobuf.
func (a answer) write(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json; charset=utf-8")
	if a.retryAfter != "" {
		w.Header().Set("Retry-After", a.retryAfter)
	}
	w.WriteHeader(a.status)
	_ = json.NewEncoder(w).Encode(a.body) // fails only when the client has gone
}
