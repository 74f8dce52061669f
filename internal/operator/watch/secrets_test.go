package watch

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
)

func TestASecretHidesItsPasswordAndNotItsNames(t *testing.T) {
	var known secrets
	known.learn(&corev1.Secret{Data: map[string][]byte{
		"user": []byte("postgres"), "host": []byte("orders-rw"), "password": []byte("correct-horse"),
	}})
	if got, want := known.Redact("postgres:correct-horse@orders-rw"), "postgres:REDACTED@orders-rw"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}
