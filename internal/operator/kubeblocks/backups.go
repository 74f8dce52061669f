package kubeblocks

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/shakedown/shakedown/internal/kube"
	"github.com/shakedown/shakedown/internal/operator"
)

const defaultRepository = "dataprotection.kubeblocks.io/is-default-repo"

type repositoryObject struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Status   status            `json:"status"`
}

func findRepository(ctx context.Context, client *kube.Client) (*repositoryObject, error) {
	all, err := list[repositoryObject](ctx, client, backupRepos, "")
	for _, repository := range all {
		if repository.Metadata.Annotations[defaultRepository] == "true" {
			return &repository, nil
		}
	}
	return nil, err
}

// ProvideRepository makes a default BackupRepo on volumes of a class, unless there is a default already.
func ProvideRepository(ctx context.Context, client *kube.Client, class string) error {
	if found, err := findRepository(ctx, client); found != nil || err != nil {
		return err
	}
	return client.Apply(ctx, &unstructured.Unstructured{Object: object{
		"apiVersion": backupRepos.GroupVersion().String(), "kind": "BackupRepo",
		"metadata": object{"name": "shakedown", "annotations": object{defaultRepository: "true"}},
		"spec": object{
			"storageProviderRef": "pvc", "accessMethod": "Mount", "pvReclaimPolicy": "Delete", "volumeCapacity": "10Gi",
			"config": object{"storageClassName": class, "accessMode": "ReadWriteMany"},
		},
	}})
}

type policyObject struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Methods []struct {
			Name     string `json:"name"`
			Snapshot bool   `json:"snapshotVolumes"`
		} `json:"backupMethods"`
	} `json:"spec"`
}

// FindBackupWay returns a way to back up a component: by the given method or, with none, by the
// first that takes no volume snapshot. An error that is not ErrNoBackups may pass with time.
func (c Cluster) FindBackupWay(ctx context.Context, component, method string) (operator.BackupWay, error) {
	policies, err := list[policyObject](ctx, c.Client, backupPolicies, c.Namespace)
	if err != nil {
		return operator.BackupWay{}, err
	}
	var way operator.BackupWay
	for _, policy := range policies {
		labels := policy.Metadata.Labels
		if labels[instanceLabel] != c.Name || !slices.Contains([]string{labels[componentLabel], labels[shardingLabel]}, component) {
			continue
		}
		for _, m := range policy.Spec.Methods {
			if way.Method == "" && (m.Name == method || method == "" && !m.Snapshot) {
				way = operator.BackupWay{Policy: policy.Metadata.Name, Method: m.Name}
			}
		}
	}
	if way.Method == "" {
		return way, fmt.Errorf("%w: %s has no backup policy with the method %s", operator.ErrNoBackups, component, cmp.Or(method, "of a file"))
	}
	switch repository, err := findRepository(ctx, c.Client); {
	case err != nil:
		return way, err
	case repository == nil:
		return way, fmt.Errorf("%w: there is no default BackupRepo", operator.ErrNoBackups)
	case repository.Status.Phase != "Ready":
		return way, fmt.Errorf("BackupRepo %s is %s: %v", repository.Metadata.Name, cmp.Or(repository.Status.Phase, "not checked"), repository.Status.troubles())
	}
	return way, nil
}

// Restoring returns the stages of a cluster's restore, and whether the operator has more to start or wait for.
func (c Cluster) Restoring(ctx context.Context) (stages []operator.RestoreStage, pending bool, err error) {
	cluster, err := c.scope().Get(ctx)
	if err != nil {
		return nil, true, ignoreAbsence(err)
	}
	owned, err := c.owned(ctx, restores)
	for _, item := range owned {
		phase, _ := child(item.Object, "status")["phase"].(string)
		stages = append(stages, operator.RestoreStage{Name: item.GetName(), Phase: phase, PostReady: child(item.Object, "spec")["readyConfig"] != nil})
	}
	return stages, cluster.GetAnnotations()["kubeblocks.io/restore-from-backup"] != "", err
}
