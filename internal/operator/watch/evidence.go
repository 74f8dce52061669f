package watch

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/shakedown/shakedown/internal/operator"
)

// SaveSubmitted writes the cluster's object as it was submitted to dir, with the values of Secrets blanked.
func (w *Watch) SaveSubmitted(dir string, manifest map[string]any) error {
	data, err := yaml.Marshal(manifest)
	return errors.Join(err, w.Save(dir, operator.ManifestFile, string(data)))
}

// Save writes one file of evidence, with the values of Secrets blanked.
func (w *Watch) Save(dir, name, text string) error {
	return os.WriteFile(filepath.Join(dir, name), []byte(w.secrets.Redact(text)), 0o644)
}

// SaveEvidence writes the cluster's objects, the namespace's events and the logs to dir.
// Secrets are left out, and their values are blanked wherever else they appear. It saves all
// that it can, whatever it reports. own, the operator's pods, may be nil.
func (w *Watch) SaveEvidence(ctx context.Context, dir string, own operator.PodWatch) error {
	if err := os.MkdirAll(filepath.Join(dir, "logs"), 0o755); err != nil {
		return err
	}
	objects, noObjects := w.objectsYAML(ctx)
	events, noEvents := w.eventsText(ctx)
	err := errors.Join(noObjects, noEvents, w.Save(dir, "objects.yaml", objects), w.Save(dir, operator.EventsFile, events))
	return errors.Join(err, w.SaveLogs(dir, slices.Concat(w.logs(ctx), w.lastWords.all(), w.operatorLogs(ctx, own))))
}

// SaveLogs adds logs to the evidence in dir.
func (w *Watch) SaveLogs(dir string, logs []Log) (err error) {
	for _, log := range logs {
		name := strings.TrimSuffix(log.Pod+"."+log.Container+"."+log.Fate, ".") + ".log"
		err = errors.Join(err, w.Save(dir, filepath.Join("logs", name), log.Text))
	}
	return err
}

func (s Scope) objectsYAML(ctx context.Context) (string, error) {
	objects, err := s.Objects(ctx)
	var documents []string
	for _, item := range objects {
		if item.GetKind() == "Secret" {
			continue
		}
		item.SetManagedFields(nil)
		data, failed := yaml.Marshal(item.Object)
		documents, err = append(documents, string(data)), errors.Join(err, failed)
	}
	return strings.Join(documents, "---\n"), err
}

func (s Scope) eventsText(ctx context.Context) (string, error) {
	list, err := s.Client.CoreV1().Events(s.Namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return "", err
	}
	latest := func(e corev1.Event) time.Time {
		if e.LastTimestamp.IsZero() {
			return e.CreationTimestamp.Time
		}
		return e.LastTimestamp.Time
	}
	slices.SortStableFunc(list.Items, func(a, b corev1.Event) int { return latest(a).Compare(latest(b)) })
	var text strings.Builder
	for _, e := range list.Items {
		fmt.Fprintf(&text, "%s %s %s/%s %s (x%d): %s\n", latest(e).UTC().Format(time.TimeOnly),
			e.Type, e.InvolvedObject.Kind, e.InvolvedObject.Name, e.Reason, max(1, e.Count), e.Message)
	}
	return text.String(), nil
}
