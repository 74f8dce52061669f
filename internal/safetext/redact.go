package safetext

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	redacted = "REDACTED"
	// ShortestSecret keeps a value such as "1" from blanking out half of every log.
	ShortestSecret = 4
)

// A token can stand in an address as its user, its password or its query.
var (
	addressUser  = regexp.MustCompile(`(://)[^/\s]*@`)
	addressQuery = regexp.MustCompile(`(://[^?\s]*\?)[^\s"]*[^\s":]`)
)

// Redact hides the user, password and query of each address in a text. Helm and HTTP clients
// quote addresses whole in their errors, and reports get published.
func Redact(text string) string {
	return addressQuery.ReplaceAllString(addressUser.ReplaceAllString(text, "${1}"+redacted+"@"), "${1}"+redacted)
}

// Redactor hides known secret values. Its zero value is ready to use, and its methods may be
// called concurrently.
type Redactor struct {
	mu sync.RWMutex
	// secrets has the longest first. Otherwise a secret inside another would leave the rest showing.
	secrets []string
}

// Add remembers secrets. It ignores those that are shorter than four bytes.
func (r *Redactor) Add(secrets ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, secret := range secrets {
		if len(secret) >= ShortestSecret && !slices.Contains(r.secrets, secret) {
			r.secrets = append(r.secrets, secret)
		}
	}
	slices.SortStableFunc(r.secrets, func(a, b string) int { return len(b) - len(a) })
}

// Redact replaces each secret that was added with REDACTED. For addresses, see the function Redact.
func (r *Redactor) Redact(text string) string {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, secret := range r.secrets {
		text = strings.ReplaceAll(text, secret, redacted)
	}
	return text
}
