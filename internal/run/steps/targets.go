package steps

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/shakedown/shakedown/chaos"
	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/scenario"
)

// groupOf returns the pods of one shard, or of a part that has no shards. The primary comes first,
// by the members' own account. In a part with no primary, the first pod stands in for it.
// In a log, it returns all the brokers, and the leader of the chosen partition comes first.
func groupOf(r *runner.Execution, params scenario.Params) ([]operator.Pod, error) {
	p := r.DB.Part(params.Component)
	pods := r.DB.Pods(p.Name)
	var groups []string
	for _, pod := range pods {
		groups = append(groups, pod.Group)
	}
	groups = slices.Compact(groups)
	switch {
	case len(pods) == 0:
		return nil, runner.Absent{Cause: fmt.Errorf("%s has no pods", p.Name)}
	case partitioned(r, p.Name) && params.Shard > r.Topology.Partitions:
		return nil, skipf("the topic has %d partitions, so there is no shard %d", r.Topology.Partitions, params.Shard)
	case partitioned(r, p.Name):
	case params.Shard > len(groups):
		return nil, runner.Absent{Cause: skipf("%s has no shard %d", p.Name, params.Shard)}
	default:
		pods = slices.DeleteFunc(pods, func(pod operator.Pod) bool { return pod.Group != groups[max(0, params.Shard-1)] })
	}
	group := ledGroup(r, pods[0], params)
	index := slices.Index(operator.Names(pods), r.Primaries()[group])
	switch {
	case index < 0 && p.Data && params.Pod == "" && params.Target != "all":
		return nil, runner.Absent{Cause: fmt.Errorf("%s has no single primary to act on", group)}
	case index < 0:
		return pods, nil
	}
	return slices.Concat(pods[index:index+1], pods[:index], pods[index+1:]), nil
}

// partitioned reports whether a part's pods are the brokers of a log.
func partitioned(r *runner.Execution, part string) bool {
	return r.Topology.Partitions > 0 && r.DB.Part(part).Data
}

// ledGroup returns the group whose primary a step means: the pod's own or, in a log, the partition
// that the shard chooses. Shard 1 is partition 0.
func ledGroup(r *runner.Execution, pod operator.Pod, params scenario.Params) string {
	if partitioned(r, pod.Part) {
		return history.PartitionName(max(0, params.Shard-1))
	}
	return pod.Group
}

// activeController returns the pod that chooses the leaders of a log's partitions.
func activeController(r *runner.Execution) ([]operator.Pod, error) {
	i := slices.IndexFunc(r.DB.Shape, func(p runner.Part) bool { return p.Controller })
	if i < 0 || r.Topology.Survival.Arbiter != engines.Controllers {
		return nil, skipf("topology %s has no controller", r.Topology.Name)
	}
	pods, name := r.DB.Pods(r.DB.Shape[i].Name), r.Controller()
	if name == "" {
		return nil, runner.Absent{Cause: errors.New("no broker names an active controller to act on")}
	}
	// The addon makes a controller's id the number at the end of its pod's name.
	pod, err := byOrdinal(pods, name[strings.LastIndex(name, "-")+1:])
	return []operator.Pod{pod}, err
}

// targets returns the pods that a fault's parameters name.
func targets(r *runner.Execution, params scenario.Params) ([]operator.Pod, error) {
	if params.Target == "controller" {
		return activeController(r)
	}
	pods, err := groupOf(r, params)
	if err != nil {
		return nil, err
	}
	if params.Pod != "" {
		pod, err := byOrdinal(pods, params.Pod)
		return []operator.Pod{pod}, err
	}
	switch params.Target {
	case "replica":
		if len(pods) < 2 {
			return nil, errNoSecondReplica
		}
		return pods[1:2], nil
	case "minority":
		if len(pods) < 3 {
			return nil, skipf("a minority needs three replicas, and there are %d", len(pods))
		}
		return pods[:(len(pods)-1)/2], nil
	case "all":
		if params.Shard == 0 {
			return r.DB.Pods(pods[0].Part), nil
		}
		return pods, nil
	}
	return pods[:1], nil
}

var errNoSecondReplica = runner.Absent{Cause: runner.Skip{Reason: "it needs a second replica"}}

// byOrdinal returns the pod whose name ends in a number.
func byOrdinal(pods []operator.Pod, ordinal string) (operator.Pod, error) {
	if i := slices.IndexFunc(pods, func(pod operator.Pod) bool { return strings.HasSuffix(pod.Name, "-"+ordinal) }); i >= 0 {
		return pods[i], nil
	}
	return operator.Pod{}, runner.Absent{Cause: skipf("there is no pod %s among %s", ordinal, strings.Join(operator.Names(pods), ", "))}
}

// loss is what a fault takes from the pods that it strikes.
type loss struct{ peers, api bool }

var everything = loss{peers: true, api: true}

// outlookOf returns what the engine promises while pods suffer a loss.
func outlookOf(r *runner.Execution, struck []operator.Pod, lost loss) engines.Outlook {
	primaries := slices.Collect(maps.Values(r.Primaries()))
	var pods []engines.Pod
	for _, pod := range r.DB.Pods() {
		hit := slices.Contains(operator.Names(struck), pod.Name)
		pods = append(pods, engines.Pod{
			Name: pod.Name, Part: pod.Part, Group: pod.Group, Primary: slices.Contains(primaries, pod.Name),
			LosesPeers: hit && lost.peers, LosesAPI: hit && lost.api,
		})
	}
	return r.Topology.Expect(pods)
}

// allowDeath declares the disturbance of pods that go and come straight back.
func allowDeath(r *runner.Execution, struck []operator.Pod) history.Allow {
	outlook := outlookOf(r, struck, everything)
	// Writes that have to wait for one pod still have to resume within the budget.
	alone := r.DB.Part("").Spec.Replicas == 1
	return history.Allow{Pods: operator.Names(struck), Election: outlook.Pause || outlook.Downtime, Downtime: outlook.Downtime && (alone || len(struck) > 1)}
}

// victimsOf returns the pods that are now in the place of the given ones.
func victimsOf(d *runner.Database, pods []operator.Pod) ([]chaos.Victim, error) {
	var victims []chaos.Victim
	for _, pod := range pods {
		now := d.Watch.InPlaceOf(pod)
		if now == nil {
			return nil, fmt.Errorf("pod %s was gone before the fault could strike", pod.Name)
		}
		victims = append(victims, chaos.Victim{Pod: now, Container: d.Part(pod.Part).Container, Claim: pod.DataClaim()})
	}
	return victims, nil
}

// successorOf returns the pod that has replaced another, or nil if none has.
func successorOf(d *runner.Database, old operator.Pod) *corev1.Pod {
	if now := d.Watch.InPlaceOf(old); now != nil && now.UID != old.UID {
		return now
	}
	return nil
}

func podNamed(pods []operator.Pod, name string) *corev1.Pod {
	if i := slices.Index(operator.Names(pods), name); i >= 0 {
		return pods[i].Pod
	}
	return nil
}

func chaosClient(r *runner.Execution) chaos.Client {
	return chaos.Client{Interface: r.Client.Interface, Config: r.Client.Config}
}

// allowDisturbing declares that pods of a part may go away. That may move a primary and, where
// there is no other member to take over, stops the service.
func allowDisturbing(p *runner.Part, pods ...operator.Pod) history.Allow {
	return history.Allow{Pods: operator.Names(pods), Election: true, Downtime: p.Data && p.Spec.Replicas == 1}
}
