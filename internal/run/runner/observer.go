package runner

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/panics"
	"github.com/shakedown/shakedown/internal/run/observer"
)

const (
	observerPod = "observer"
	// ControlPlane is the label of a control-plane node.
	ControlPlane = "node-role.kubernetes.io/control-plane"
	// fullComparison is the number of keys up to which every read-back compares them all.
	fullComparison = 250_000
	// lateWrites is how far a partial comparison reaches back, for writes that were in flight.
	lateWrites = time.Minute
)

// Observer writes to the database and asks its members, from inside the Kubernetes cluster.
// observer.Client documents the methods.
type Observer interface {
	Follow(context.Context, func(history.Event) error) error
	Clock(context.Context) (history.Clock, error)
	Watch(context.Context, observer.Target) error
	Halt(context.Context) error
	SetMembers(context.Context, []observer.Member) error
	WriteDirect(context.Context, ...observer.Member) error
	ReadBack(ctx context.Context, from uint64, catchUp time.Duration) (issued uint64, err error)
	Stress(ctx context.Context, connections int, hold time.Duration) (observer.Stress, error)
	Bench(ctx context.Context, writers, count int, limit time.Duration) error
	Setting(ctx context.Context, member observer.Member, name string) (observer.Answer, error)
	Query(ctx context.Context, statement string) (observer.Answer, error)
	Reach(ctx context.Context, addresses []string) (problems map[string]string, err error)
}

// observerManifest fits the restricted Pod Security level. It prefers the control plane, where
// no database runs.
func observerManifest(image string) *corev1.Pod {
	onControlPlane := corev1.NodeSelectorRequirement{Key: ControlPlane, Operator: corev1.NodeSelectorOpExists}
	return &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: observerPod},
		Spec: corev1.PodSpec{
			RestartPolicy:                corev1.RestartPolicyNever,
			AutomountServiceAccountToken: new(false),
			SecurityContext: &corev1.PodSecurityContext{
				RunAsNonRoot: new(true), SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
			},
			Tolerations: []corev1.Toleration{{Key: ControlPlane, Operator: corev1.TolerationOpExists}},
			Affinity: &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
				PreferredDuringSchedulingIgnoredDuringExecution: []corev1.PreferredSchedulingTerm{{
					Weight: 100, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{onControlPlane}},
				}},
			}},
			Volumes: []corev1.Volume{{Name: "spool", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}},
			Containers: []corev1.Container{{
				Name: observerPod, Image: image, Args: []string{"internal", "observer", "/spool"},
				VolumeMounts: []corev1.VolumeMount{{Name: "spool", MountPath: "/spool"}},
				Resources: corev1.ResourceRequirements{Requests: corev1.ResourceList{
					corev1.ResourceCPU: resource.MustParse("100m"), corev1.ResourceMemory: resource.MustParse("128Mi"),
				}},
				SecurityContext: &corev1.SecurityContext{
					AllowPrivilegeEscalation: new(false), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
				},
			}},
		},
	}
}

func (r *Runner) startObserverPod(ctx context.Context) (Observer, *corev1.Pod, error) {
	manifest := observerManifest(r.Image)
	if r.Topology.Commands != nil {
		if err := r.createObserverAccount(ctx); err != nil {
			return nil, nil, err
		}
		manifest.Spec.ServiceAccountName, manifest.Spec.AutomountServiceAccountToken = observerAccount, new(true)
	}
	pod, err := r.Client.StartPod(ctx, r.Namespace, manifest)
	if err != nil {
		return nil, nil, fmt.Errorf("start the observer's pod: %w", err)
	}
	tunnel := r.Client.Tunnel(r.Namespace, observerPod, observer.Port)
	context.AfterFunc(r.life, tunnel.Close)
	return observer.NewClient(tunnel.Dial), pod, nil
}

// startObserver starts the observer, and follows its events for the life of the runner.
func (r *Runner) startObserver(ctx context.Context) (err error) {
	if r.StartObserver == nil {
		r.StartObserver = r.startObserverPod
	}
	if r.Observer, r.ObserverPod, err = r.StartObserver(ctx); err != nil {
		return err
	}
	go func() {
		defer panics.Catch(r.fail)
		err := r.Observer.Follow(r.life, func(event history.Event) error {
			r.Record(event)
			return nil
		})
		r.fail(fmt.Errorf("lost the observer: %w", err))
	}()
	return nil
}

// syncClock measures the observer's clock again, since two machines drift apart.
func (r *Runner) syncClock(ctx context.Context) error {
	clock, err := r.Observer.Clock(ctx)
	if err == nil {
		r.Record(history.Event{Clock: &clock})
	}
	return err
}

// readBack has every replica compared with the history: in full if asked to, or while that is quick.
func (r *Runner) readBack(ctx context.Context, full bool, catchUp time.Duration) error {
	if r.db.State != history.Running || r.db.Service == "" {
		return nil
	}
	var from uint64
	if !full && r.db.issued > fullComparison {
		from = r.db.issued - min(r.db.issued, uint64(float64(r.Rate)*lateWrites.Seconds()))
	}
	return r.compare(ctx, from, catchUp)
}

func (r *Runner) compare(ctx context.Context, from uint64, catchUp time.Duration) (err error) {
	r.db.partlyCompared = from > 0
	r.db.issued, err = r.Observer.ReadBack(ctx, from, catchUp)
	return err
}
