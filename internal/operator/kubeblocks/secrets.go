package kubeblocks

import (
	"encoding/base64"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"

	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/safetext"
)

// secrets remembers every secret value that a namespace has held, to keep them out of what is saved.
type secrets struct {
	safetext.Redactor
	mu   sync.Mutex
	data map[string]map[string][]byte
}

// Account returns the login of a component's or shard's system account, once its Secret exists.
func (w *Watch) Account(group, account string) (user, password string, ok bool) {
	data, ok := w.secrets.get(w.cluster.Name + "-" + group + "-account-" + strings.ReplaceAll(account, "_", "-"))
	if !ok && w.cluster.Line == Line08 {
		data, ok = w.secrets.get(w.cluster.Name + "-conn-credential")
	}
	return string(data["username"]), string(data["password"]), ok
}

// Certificates returns what the operator issued to a component, in PEM, once its Secret exists.
func (w *Watch) Certificates(group string, files operator.TLSFiles) (ca, cert, key []byte, ok bool) {
	data, ok := w.secrets.get(w.cluster.Name + "-" + group + "-tls-certs")
	return data[files.CA], data[files.Cert], data[files.Key], ok
}

// Redact implements operator.Evidence.
func (w *Watch) Redact(text string) string { return w.secrets.Redact(text) }

func (s *secrets) get(name string) (map[string][]byte, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	data, ok := s.data[name]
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
		if key != "username" && len(value) >= safetext.ShortestSecret {
			s.Add(append(strings.Split(strings.TrimSpace(string(value)), "\n"), base64.StdEncoding.EncodeToString(value))...)
		}
	}
}
