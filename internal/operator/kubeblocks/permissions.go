package kubeblocks

import (
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
)

// Permissions lists what a run on an existing cluster needs, when it installs nothing.
func Permissions() []rbacv1.PolicyRule {
	rule := func(group, resources, verbs string) rbacv1.PolicyRule {
		return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: strings.Fields(resources), Verbs: strings.Fields(verbs)}
	}
	return []rbacv1.PolicyRule{
		rule("", "namespaces", "create get delete"),
		rule("", "pods", "create get list watch delete"),
		rule("", "pods/exec pods/portforward", "create get"),
		rule("", "pods/log", "get"),
		rule("", "pods/eviction", "create"),
		rule("", "persistentvolumeclaims", "delete"),
		rule("", "events persistentvolumeclaims secrets services", "list watch"),
		// A scenario may apply these kinds. The nightly's pods also read their own Job.
		rule("", "configmaps secrets serviceaccounts services", "get list create patch"),
		rule("networking.k8s.io", "networkpolicies", "get list create patch"),
		rule("policy", "poddisruptionbudgets", "get list create patch"),
		rule("batch", "jobs", "get list create patch"),
		// These let the observer run commands in a run's pods. Without the verbs escalate and
		// bind, Kubernetes lets a run grant only what it has itself.
		rule(rbacv1.GroupName, "roles rolebindings", "get create patch"),
		rule("", "resourcequotas", "create get delete"),
		rule("apps", "deployments", "list"),
		rule("discovery.k8s.io", "endpointslices", "list watch"),
		rule("storage.k8s.io", "storageclasses", "list"),
		rule(appsV1.Group, "clusterdefinitions clusterversions componentdefinitions componentversions shardingdefinitions", "list"),
		rule(appsV1.Group, "clusters", "create get list watch patch update delete"),
		rule(appsV1.Group, "servicedescriptors", "create patch"),
		rule(appsV1.Group, "components", "list watch"),
		rule(instanceSets.Group, "instancesets replicatedstatemachines", "list watch"),
		rule(opsRequests.Group, "opsrequests", "create get list watch patch"),
		rule(appsV1.Group, "opsrequests", "create get list watch patch"),
		rule(dataProtection.Group, "backups restores", "list watch"),
		rule(dataProtection.Group, "backups", "delete"),
		rule(dataProtection.Group, "backuppolicies backuprepos", "list"),
	}
}
