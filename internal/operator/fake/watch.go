package fake

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
)

// watch implements operator.Watch and operator.Evidence.
type watch struct {
	*cluster
	// record is nil once the watch has been stopped.
	record func(history.Event)
	// told holds the pods as they were last recorded.
	told []operator.Pod
}

func (c *cluster) StartWatch(_ context.Context, record func(history.Event)) (operator.Watch, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	w := &watch{cluster: c, record: record}
	c.watches = append(c.watches, w)
	return w, nil
}

// publish records the whole state of the cluster with each of its watches.
func (c *cluster) publish() {
	for _, w := range c.watches {
		if w.record == nil {
			continue
		}
		for _, old := range w.told {
			if !slices.ContainsFunc(c.pods, func(pod operator.Pod) bool { return pod.UID == old.UID }) {
				w.record(history.Event{Pod: &history.Pod{Name: old.Name, UID: string(old.UID), Part: old.Part, Group: old.Group, Deleting: true, Gone: true}})
			}
		}
		for _, pod := range c.pods {
			w.record(history.Event{Pod: &history.Pod{Name: pod.Name, UID: string(pod.UID), Part: pod.Part, Group: pod.Group, Ready: true, Label: string(c.role(pod.Name))}})
		}
		if w.told = slices.Clone(c.pods); len(c.pods) > 0 {
			w.record(history.Event{Service: &history.Service{Name: c.name, Group: c.component, Label: string(history.Primary), Pods: []string{c.primary}}})
		}
		for _, object := range c.objects {
			w.record(history.Event{Object: &object})
		}
	}
}

func (w *watch) Stop() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.record = nil
}

func (w *watch) Pods() []operator.Pod {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.pods)
}

func (w *watch) InPlaceOf(old operator.Pod) *corev1.Pod {
	pods := w.Pods()
	if i := slices.Index(operator.Names(pods), old.Name); i >= 0 {
		return pods[i].Pod
	}
	return nil
}

func (w *watch) Object(kind, name string) history.Object {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.objects[history.Ref{Kind: kind, Name: name}]
}

func (w *watch) Service(string) (*corev1.Service, []string) { return nil, nil }
func (w *watch) Services() []corev1.Service                 { return nil }

func (w *watch) Account(_, account string) (user, password string, ok bool) {
	return account, "secret", true
}

func (w *watch) Certificates(string, operator.TLSFiles) (ca, cert, key []byte, ok bool) {
	return nil, nil, nil, false
}

func (w *watch) Redact(text string) string { return strings.ReplaceAll(text, "secret", "REDACTED") }

func (w *watch) Clues(context.Context, operator.PodWatch, time.Time) []history.Log {
	return []history.Log{{Pod: "operator", Container: "manager", Line: "error: the fake has hung"}}
}

func (w *watch) SaveEvidence(_ context.Context, dir string, _ operator.PodWatch) error {
	return os.MkdirAll(dir, 0o755)
}

func (w *watch) SaveManifest(dir string, _ operator.Spec) error {
	return os.WriteFile(filepath.Join(dir, operator.ManifestFile), []byte(w.name), 0o644)
}
