package kubeblocks

import (
	"encoding/base64"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
)

// shortestSecret keeps a value such as "1" from blanking out half of every log.
const shortestSecret = 4

// secrets remembers every secret value that a namespace has held, to keep them out of what is saved.
type secrets struct {
	mu     sync.Mutex
	values []string
}

func (s *secrets) learn(secret *corev1.Secret) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for key, value := range secret.Data {
		if key == "username" {
			continue
		}
		forms := append(strings.Split(strings.TrimSpace(string(value)), "\n"), base64.StdEncoding.EncodeToString(value))
		for _, form := range forms {
			if len(value) >= shortestSecret && len(form) >= shortestSecret && !slices.Contains(s.values, form) {
				s.values = append(s.values, form)
			}
		}
	}
	// The longest goes first, in case one secret holds another.
	slices.SortFunc(s.values, func(a, b string) int { return len(b) - len(a) })
}

func (s *secrets) redact(text string) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, value := range s.values {
		text = strings.ReplaceAll(text, value, "REDACTED")
	}
	return text
}
