package costapi

// CallerRoute answers with a Caller.
const CallerRoute = "/api/v1/me"

// Caller says who asked, and what they may do.
type Caller struct {
	// Name is set, and Verified true, where an identity provider vouches for it.
	Name     string `json:"name,omitempty"`
	Verified bool   `json:"verified"`
	// Role is "read" or "close".
	Role string `json:"role"`
	// Scoped is true for one who sees only Teams and Organizations.
	Scoped        bool     `json:"scoped"`
	Teams         []string `json:"teams,omitempty"`
	Organizations []string `json:"organizations,omitempty"`
}
