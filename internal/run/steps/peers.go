package steps

import (
	"maps"
	"net/netip"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/shakedown/shakedown/chaos"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/scenario"
)

// peers returns the addresses that a network fault in a victim affects. A partition parts the
// struck pods from the other members, or from each other if there are no others. It spares
// proxies and the observer, which are clients. The other faults spare nobody.
func (t timed) peers(r *runner.Execution, victim chaos.Victim, struck []operator.Pod, params scenario.Params, services []corev1.Service) []netip.Addr {
	var others []operator.Pod
	for _, pod := range r.DB.Pods() {
		part := r.DB.Part(pod.Part)
		client := !part.Probed && !part.Controller && pod.Part != struck[0].Part
		beside := params.Target == "minority" && slices.Contains(operator.Names(struck), pod.Name)
		if pod.Name != victim.Pod.Name && (t.harm != isolating || params.From != "api" && !client && !beside) {
			others = append(others, pod)
		}
	}
	if t.harm != isolating {
		// It comes first because it is never struck, and so is the fairest to measure against.
		others = slices.Insert(others, 0, operator.Pod{Pod: r.ObserverPod})
	}
	return peerAddresses(others, services)
}

// peerAddresses returns the pods' own addresses, and then those of the Services that may lead to
// them. Inside the pod that sends it, a packet for a Service still has the Service's address.
func peerAddresses(pods []operator.Pod, services []corev1.Service) []netip.Addr {
	var addresses []netip.Addr
	for _, pod := range pods {
		if address, err := netip.ParseAddr(pod.Status.PodIP); err == nil {
			addresses = append(addresses, address)
		}
	}
	for _, service := range services {
		leads := slices.ContainsFunc(pods, func(pod operator.Pod) bool {
			// A role may move during the fault, so any pod that has one may come to match.
			selector := labels.Merge(service.Spec.Selector, nil)
			if pod.Role != "" {
				maps.DeleteFunc(selector, func(key, _ string) bool { return pod.Labels[key] == pod.Role })
			}
			return len(selector) > 0 && selector.AsSelector().Matches(labels.Set(pod.Labels))
		})
		if address, err := netip.ParseAddr(service.Spec.ClusterIP); err == nil && address.Is4() && leads {
			addresses = append(addresses, address)
		}
	}
	return addresses
}
