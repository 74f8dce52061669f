package fake

import (
	"bytes"
	"context"
	"encoding/json"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
)

// This file implements operator.Custom. The fake's requests and patches may have one field, "replicas".

func askedFor(text []byte, replicas int) int {
	asked := struct{ Replicas int }{replicas}
	_ = json.Unmarshal(text, &asked)
	return asked.Replicas
}

func (w *watch) declaration(replicas int) operator.Declaration {
	return operator.Declaration{Components: map[string]operator.Component{w.component: {Replicas: replicas}}}
}

func (w *watch) Declared(context.Context) (operator.Declaration, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.declaration(w.replicas), nil
}

// Foresee takes a request of the type Scale for a plain one.
func (w *watch) Foresee(request operator.Request, before operator.Declaration) (operator.Declaration, bool) {
	return w.declaration(askedFor(request.Spec, before.Components[w.component].Replicas)), bytes.Contains(request.Spec, []byte(`"Scale"`))
}

func (w *watch) Objects(context.Context) ([]unstructured.Unstructured, error) {
	phase := w.Object(history.KindCluster, w.name).Phase
	return []unstructured.Unstructured{
		{Object: map[string]any{"kind": history.KindCluster, "metadata": map[string]any{"name": w.name}, "status": map[string]any{"phase": phase}}},
		{Object: map[string]any{"kind": "Secret", "data": map[string]any{"password": "c2VjcmV0"}}},
	}, nil
}

func (w *watch) Logs(context.Context) map[string]map[string]string {
	return map[string]map[string]string{w.name + "-0": {"db": "logged in with secret"}}
}

func (w *watch) OperatorLog(context.Context, operator.PodWatch) string { return "" }
