// Package auth checks credentials, and says what their holder may do and see.
package auth

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"strings"
)

// Secrets is a set of accepted credentials. They are compared as hashes, in constant time.
type Secrets struct {
	tokens, pairs [][sha256.Size]byte
}

// NewSecrets accepts each token as a bearer token, or as the password of any user, which is what a browser can send.
func NewSecrets[T ~string](tokens ...T) Secrets {
	var s Secrets
	for _, token := range tokens {
		s.tokens = append(s.tokens, sha256.Sum256([]byte(token)))
	}
	return s
}

// AddPair also accepts one user with one password.
func (s *Secrets) AddPair(user, password string) {
	s.pairs = append(s.pairs, sha256.Sum256([]byte(user+":"+password)))
}

// Accept reports whether the header holds one of the credentials.
func (s Secrets) Accept(authorization string) bool {
	scheme, credential, _ := strings.Cut(authorization, " ")
	credential = strings.TrimSpace(credential)
	if strings.EqualFold(scheme, "Bearer") {
		return contains(s.tokens, credential)
	}
	pair, err := base64.StdEncoding.DecodeString(credential)
	if !strings.EqualFold(scheme, "Basic") || err != nil {
		return false
	}
	_, password, _ := strings.Cut(string(pair), ":")
	return contains(s.pairs, string(pair)) || contains(s.tokens, password)
}

func contains(hashes [][sha256.Size]byte, secret string) bool {
	given, found := sha256.Sum256([]byte(secret)), 0
	for _, hash := range hashes {
		found |= subtle.ConstantTimeCompare(hash[:], given[:])
	}
	return found == 1 && secret != ""
}
