package steps

import (
	"context"
	"maps"
	"net"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/run/runner"
)

// connectToPorts is connect for a database with no driver: a TCP connection is all the proof.
func connectToPorts(r *runner.Execution) (runner.Action, error) {
	db := r.DB
	if !slices.ContainsFunc(db.Shape, func(p runner.Part) bool { return p.Port != 0 }) {
		return runner.Action{}, skipf("no component declares a port")
	}
	return runner.Action{
		Act: func(context.Context) (history.Acted, error) {
			return history.Acted{What: "open a connection to each Service"}, nil
		},
		Prove: Throttle(func(ctx context.Context) history.Event {
			services, err := serviceAddresses(ctx, db)
			var problems map[string]string
			if err == nil {
				problems, err = r.Observer.Reach(ctx, slices.Concat(services...))
			}
			if err != nil {
				return history.Event{Trouble: &history.Trouble{Text: "connect to the Services: " + err.Error()}}
			}
			return portsProof(services, problems)
		}),
	}, nil
}

// serviceAddresses lists the addresses of each Service that has pods behind it. One that has none,
// such as that of the replicas in a cluster of one, is no fault.
func serviceAddresses(ctx context.Context, db *runner.Database) (services [][]string, err error) {
	objects, err := db.Inventory(ctx)
	pods := db.Pods()
	// behind has one pod of each Service.
	behind := map[string]operator.Pod{}
	for _, pod := range pods {
		behind[db.Headless(pod.Group)] = pod
	}
	for _, object := range objects {
		_, ready := db.Watch.Service(object.Name)
		if i := slices.IndexFunc(pods, func(pod operator.Pod) bool { return slices.Contains(ready, pod.Name) }); i >= 0 {
			behind[object.Name] = pods[i]
		}
	}
	for _, name := range slices.Sorted(maps.Keys(behind)) {
		service, _ := db.Watch.Service(name)
		if service == nil {
			continue
		}
		if addresses := addressesOf(service, behind[name].Pod, db.Part(behind[name].Part).Container); len(addresses) > 0 {
			services = append(services, addresses)
		}
	}
	return services, err
}

// addressesOf lists a Service's TCP ports. A headless one also has those of the sidecars, which would
// answer for a dead server, so there the ports of the server's container take their place.
func addressesOf(service *corev1.Service, pod *corev1.Pod, container string) (addresses []string) {
	add := func(port int32, protocol corev1.Protocol) {
		if protocol == corev1.ProtocolTCP {
			addresses = append(addresses, net.JoinHostPort(service.Name, strconv.Itoa(int(port))))
		}
	}
	if service.Spec.ClusterIP != corev1.ClusterIPNone {
		for _, port := range service.Spec.Ports {
			add(port.Port, port.Protocol)
		}
	} else if i := slices.IndexFunc(pod.Spec.Containers, func(c corev1.Container) bool { return c.Name == container }); i >= 0 {
		for _, port := range pod.Spec.Containers[i].Ports {
			add(port.ContainerPort, port.Protocol)
		}
	}
	return addresses
}

// portsProof asks for one open port in each Service, since addons declare ports for features that are off.
func portsProof(services [][]string, problems map[string]string) history.Event {
	if len(services) == 0 {
		return proved(false, "no Service with a port leads to a ready pod")
	}
	var open, closed []string
	for _, addresses := range services {
		before := len(open)
		for _, address := range addresses {
			if problems[address] == "" {
				open = append(open, address)
			} else {
				closed = append(closed, address)
			}
		}
		if len(open) == before {
			return proved(false, "no connection was accepted at %s: %s", strings.Join(addresses, " or "), problems[addresses[0]])
		}
	}
	text := "a connection was accepted at " + strings.Join(open, ", ")
	if len(closed) > 0 {
		text += ", but not at " + strings.Join(closed, ", ")
	}
	return proved(true, "%s", text)
}
