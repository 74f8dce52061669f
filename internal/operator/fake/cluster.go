package fake

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
)

// cluster implements operator.Cluster. The operator's lock guards it.
type cluster struct {
	*Operator
	namespace, name string

	component string
	replicas  int
	// state is empty if the cluster does not exist.
	state      history.State
	generation int64
	pods       []operator.Pod
	primary    string
	// lost is set once the first write has been lost.
	lost    bool
	objects map[history.Ref]history.Object
	watches []*watch
}

func (c *cluster) Endpoint(engines.Service) string { return c.name }
func (c *cluster) Headless(string) string          { return c.name + "-headless" }
func (c *cluster) Exposed(string) string           { return c.name + "-exposed" }

func (c *cluster) Create(_ context.Context, spec operator.Spec) error {
	_, err := c.carryOut("Create", func() {
		c.component, c.replicas, c.state = spec.Components[0].Name, spec.Components[0].Replicas, history.Running
	})
	return err
}

func (c *cluster) Delete(context.Context) error {
	_, err := c.carryOut("Delete", func() { c.state = "" })
	return err
}

func (c *cluster) Discard(context.Context) error {
	_, err := c.carryOut("Discard", func() { c.state = "" })
	return err
}

func (c *cluster) Apply(_ context.Context, op operator.Operation) (history.Acted, error) {
	if queued, ok := op.(operator.Queued); ok {
		op = queued.Operation
	}
	kind := reflect.TypeOf(op).Name()
	var change func()
	switch op := op.(type) {
	case operator.Stop:
		change = func() { c.state = history.Stopped }
	case operator.Start:
		change = func() { c.state = history.Running }
	case operator.Scale:
		change = func() { c.replicas = op.To }
	case operator.Switchover:
		change = func() { c.primary = op.To }
	case operator.Request:
		change = func() { c.replicas = askedFor(op.Spec, c.replicas) }
	case operator.Patch:
		c.mu.Lock()
		c.replicas = askedFor(op.Body, c.replicas)
		c.mu.Unlock()
		change = func() {}
	case operator.Restart:
		change = func() { c.replace(operator.Names(c.pods)...) }
	default:
		return history.Acted{}, fmt.Errorf("%w: the fake has no %s", operator.ErrUnsupported, kind)
	}
	return c.carryOut(kind, change)
}

// carryOut makes a change a little later, as far as the next behaviour for its kind has it.
func (c *cluster) carryOut(kind string, change func()) (history.Acted, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	behaviour := Obey
	if next := c.Behaviours[kind]; len(next) > 0 {
		behaviour, c.Behaviours[kind] = next[0], next[1:]
	}
	c.asked = append(c.asked, c.name+" "+kind)
	switch behaviour {
	case Refuse:
		return history.Acted{}, apierrors.NewBadRequest("the fake refuses " + kind)
	case Unsupported:
		return history.Acted{}, operator.ErrUnsupported
	}
	request := history.Ref{Kind: history.KindRequest, Name: fmt.Sprintf("%s-%s-%d", c.name, kind, len(c.asked))}
	c.objects[request] = history.Object{Ref: request, Phase: "Running"}
	c.publish()
	if behaviour != Hang {
		// Operations that are asked for at one instant are carried out in their order.
		time.AfterFunc(reaction+time.Duration(len(c.asked)), func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			if behaviour != Lie && behaviour != Fail {
				change()
			}
			if behaviour == RestartPods {
				c.replace(operator.Names(c.pods)...)
			}
			c.lost = c.lost || behaviour == LoseData
			c.generation++
			c.objects[request] = history.Object{Ref: request, Phase: operator.Succeed, Succeeded: true}
			if behaviour == Fail {
				c.objects[request] = history.Object{Ref: request, Phase: operator.Failed, Failed: true, Why: []string{"the fake has failed"}}
			}
			c.reconcile()
			c.publish()
		})
	}
	return history.Acted{What: kind + " request", Request: request.Name}, nil
}

// reconcile gives the cluster the pods and the phase that it should have.
func (c *cluster) reconcile() {
	wanted := 0
	if c.state == history.Running {
		wanted = c.replicas
	}
	for len(c.pods) < wanted {
		c.pods = append(c.pods, c.newPod(fmt.Sprintf("%s-%d", c.name, len(c.pods))))
	}
	if c.pods = c.pods[:wanted]; wanted > 0 && !slices.Contains(operator.Names(c.pods), c.primary) {
		c.primary = c.pods[0].Name
	}
	own := history.Ref{Kind: history.KindCluster, Name: c.name}
	c.objects[own] = history.Object{Ref: own, Generation: c.generation, Phase: string(c.state), Reached: c.state, Gone: c.state == ""}
}

func (c *cluster) newPod(name string) operator.Pod {
	c.uids++
	return operator.Pod{Part: c.component, Group: c.component, Pod: &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: c.namespace, UID: types.UID(fmt.Sprint("uid-", c.uids))},
		Status: corev1.PodStatus{
			PodIP: fmt.Sprint("192.0.2.", c.uids), Conditions: []corev1.PodCondition{{Type: corev1.PodReady, Status: corev1.ConditionTrue}},
		},
	}}
}

func (c *cluster) replace(names ...string) {
	for i, pod := range c.pods {
		if slices.Contains(names, pod.Name) {
			c.pods[i] = c.newPod(pod.Name)
		}
	}
}

func (c *cluster) role(pod string) history.Role {
	if pod == c.primary {
		return history.Primary
	}
	return history.Replica
}

func (c *cluster) Leaving(op operator.Operation, pods []operator.Pod) []operator.Pod {
	scale, _ := op.(operator.Scale)
	return pods[min(scale.To, len(pods)):]
}

func (c *cluster) Inventory(context.Context) ([]operator.Object, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.state == "" {
		return nil, nil
	}
	return []operator.Object{{Ref: history.Ref{Kind: history.KindCluster, Name: c.name}}}, nil
}
