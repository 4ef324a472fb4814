package costapi

// AlertTestRoute sends a test alert.
const AlertTestRoute = "/api/v1/alerts/test"

// AlertTest has the outcome for each receiver.
type AlertTest struct {
	Deliveries []Delivery `json:"deliveries"`
}

// Delivery is one attempt to tell a receiver. Error is "" if it accepted.
type Delivery struct {
	Receiver string `json:"receiver"`
	Error    string `json:"error,omitempty"`
}
