package kubeblocks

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
)

// SaveEvidence writes the cluster's objects, the namespace's events and the logs to dir.
// Secrets are left out, and their values are blanked wherever else they appear. It saves all
// that it can, whatever it reports. operator may be nil.
func (w *Watch) SaveEvidence(ctx context.Context, dir string, operator *Watch) error {
	if err := os.MkdirAll(filepath.Join(dir, "logs"), 0o755); err != nil {
		return err
	}
	save := func(name, text string) error {
		return os.WriteFile(filepath.Join(dir, name), []byte(w.secrets.redact(text)), 0o644)
	}
	objects, noObjects := w.cluster.objectsYAML(ctx)
	events, noEvents := w.cluster.eventsText(ctx)
	err := errors.Join(noObjects, noEvents, save("objects.yaml", objects), save("events.txt", events))
	for _, log := range slices.Concat(w.logs(ctx), w.lastWords.all(), w.operatorLogs(ctx, operator)) {
		name := strings.TrimSuffix(log.pod+"."+log.container+"."+log.fate, ".") + ".log"
		err = errors.Join(err, save(filepath.Join("logs", name), log.text))
	}
	return err
}

func (c Cluster) objectsYAML(ctx context.Context) (string, error) {
	objects, err := c.Objects(ctx)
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

func (c Cluster) eventsText(ctx context.Context) (string, error) {
	list, err := c.Client.CoreV1().Events(c.Namespace).List(ctx, metav1.ListOptions{})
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
