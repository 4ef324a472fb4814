package costapi

// Forget names whom to forget, in one of its lists. It is a body, because proxies log addresses.
type Forget struct {
	EndUsers []string `json:"end_user,omitempty"`
	Users    []string `json:"user,omitempty"`
}

// Forgotten says what was done, and does not repeat the identifiers.
type Forgotten struct {
	// Field is end_user or user.
	Field       string `json:"field"`
	Identifiers int    `json:"identifiers"`
	// Sightings is how many had one of them.
	Sightings int64 `json:"sightings"`
	// NotReached are the places that may still hold them.
	NotReached []string `json:"not_reached"`
}
