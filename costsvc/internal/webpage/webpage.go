// Package webpage has the headers of everything that a browser shows, and renders runbooks as HTML.
package webpage

import "net/http"

// policy allows the page's own files and the API. Trusted types make the browser refuse any string as markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// SetHeaders sets the type, the Content-Security-Policy and the rules for caches.
func SetHeaders(header http.Header, contentType string) {
	header.Set("Content-Security-Policy", policy)
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Content-Type", contentType)
	// Revalidating keeps a browser from mixing the scripts of two releases.
	header.Set("Cache-Control", "private, no-cache")
}
