package watch

import (
	"encoding/base64"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/shakedown/shakedown/internal/safetext"
)

// publicKeys name the values in a Secret that only say where to log in, and as whom. They are also
// the names of containers and Services, which a report must show.
var publicKeys = []string{"username", "user", "dbname", "host", "port"}

// secrets remembers every secret value that a namespace has held, to keep them out of what is saved.
type secrets struct {
	safetext.Redactor
	mu   sync.Mutex
	data map[string]map[string][]byte
}

// Redact implements operator.Evidence.
func (w *Watch) Redact(text string) string { return w.secrets.Redact(text) }

// Secret returns the data of one of the namespace's Secrets, once that exists.
func (w *Watch) Secret(name string) (map[string][]byte, bool) {
	w.secrets.mu.Lock()
	defer w.secrets.mu.Unlock()
	data, ok := w.secrets.data[name]
	return data, ok
}

func (s *secrets) learn(secret *corev1.Secret) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.data == nil {
		s.data = map[string]map[string][]byte{}
	}
	s.data[secret.Name] = secret.Data
	for key, value := range secret.Data {
		if !slices.Contains(publicKeys, key) && len(value) >= safetext.ShortestSecret {
			s.Add(append(strings.Split(strings.TrimSpace(string(value)), "\n"), base64.StdEncoding.EncodeToString(value))...)
		}
	}
}
