package kubeblocks

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/shakedown/shakedown/internal/yamlfile"
)

// The types in this file list the fields that a Cluster has in any line from 0.8 on, so that a
// mistake in a user's file is found when it is read. Nothing is decoded into them.
func init() {
	yamlfile.RegisterKind[clusterFields](appsV1.String(), "Cluster")
	yamlfile.RegisterKind[clusterFields](appsV1alpha1.String(), "Cluster")
	yamlfile.RegisterKind[corev1.Secret]("v1", "Secret")
	yamlfile.RegisterKind[corev1.ConfigMap]("v1", "ConfigMap")
	yamlfile.RegisterKind[corev1.ServiceAccount]("v1", "ServiceAccount")
}

type clusterFields struct {
	metav1.TypeMeta
	Metadata metav1.ObjectMeta
	Spec     struct {
		Topology, RuntimeClassName string
		TerminationPolicy          string `oneof:"DoNotTerminate Halt Delete WipeOut"`
		ComponentSpecs             []componentFields
		Services                   []serviceFields
		SchedulingPolicy           schedulingFields
		Backup                     backupFields

		ClusterDef string           `only:"v1"`
		Shardings  []shardingFields `only:"v1"`
		Restore    any              `only:"v1"`

		ClusterDefinitionRef, ClusterVersionRef string              `only:"v1alpha1"`
		ShardingSpecs                           []shardingFields    `only:"v1alpha1"`
		Affinity                                affinityFields      `only:"v1alpha1"`
		Tolerations                             []corev1.Toleration `only:"v1alpha1"`
		Tenancy, AvailabilityPolicy, Replicas   any                 `only:"v1alpha1"`
		Resources, Storage, Network, Monitor    any                 `only:"v1alpha1"`
	}
	Status any
}

type shardingFields struct {
	Name, ShardingDef string
	Shards            int32 `range:"1 1000" need:"true"`
	Template          componentFields
	Offline           []string `only:"v1"`
	ShardTemplates    []struct {
		podFields
		ShardingDef, CompDef string
		Shards               int32 `range:"0 1000"`
		ShardIDs             []string
		Instances            []instanceFields
		FlatInstanceOrdinal  bool
	} `only:"v1"`
}

// podFields are those that a component has, and that a template of some of its pods may override.
type podFields struct {
	Name                 string
	ServiceVersion       string `form:"version"`
	Replicas             int32  `range:"0 1000"`
	Labels, Annotations  map[string]string
	Env                  []corev1.EnvVar
	Resources            corev1.ResourceRequirements
	SchedulingPolicy     schedulingFields
	VolumeClaimTemplates []claimFields
	Ordinals             struct {
		Discrete []int32
		Ranges   []struct{ Start, End int32 }
	} `only:"v1"`
}

type instanceFields struct {
	podFields
	CompDef                      string `only:"v1"`
	Canary                       bool   `only:"v1"`
	Image, Volumes, VolumeMounts any    `only:"v1alpha1"`
}

type componentFields struct {
	podFields
	ComponentDef, ServiceAccountName  string
	Stop, DisableExporter             bool
	TLS                               bool   `json:"tls"`
	PodUpdatePolicy, PodUpgradePolicy string `oneof:"StrictInPlace PreferInPlace Recreate"`
	ParallelPodManagementConcurrency  intstr.IntOrString
	Volumes                           []corev1.Volume
	Instances                         []instanceFields
	OfflineInstances                  []string
	SystemAccounts                    []accountFields
	ServiceRefs                       []serviceRefFields
	Services                          []struct {
		Name        string `need:"true"`
		ServiceType string `oneof:"ClusterIP NodePort LoadBalancer"`
		Annotations map[string]string
		PodService  bool
	}
	Configs []struct {
		Name, ConfigHash                                string
		ConfigMap                                       corev1.ConfigMapVolumeSource
		Variables                                       map[string]string
		ExternalManaged, Restart                        bool
		Reconfigure, ReconfigureAction, ReconfigureArgs any
	}
	Issuer struct {
		Name      string `oneof:"KubeBlocks UserProvided" need:"true"`
		SecretRef struct {
			Name, Cert, Key string `need:"true"`
			CA              string `json:"ca" need:"true"`
			Namespace       string
		}
	}
	InstanceUpdateStrategy struct {
		Type                      string                                                `only:"v1" oneof:"RollingUpdate OnDelete"`
		RollingUpdate             struct{ Replicas, MaxUnavailable intstr.IntOrString } `only:"v1"`
		Partition, MaxUnavailable intstr.IntOrString                                    `only:"v1alpha1"`
	}

	PersistentVolumeClaimRetentionPolicy struct {
		WhenDeleted, WhenScaled string `oneof:"Retain Delete"`
	} `only:"v1"`
	FlatInstanceOrdinal, EnableInstanceAPI bool `only:"v1"`
	Network                                struct {
		HostNetwork bool
		HostAliases []corev1.HostAlias
		DNSPolicy   string              `json:"dnsPolicy"`
		DNSConfig   corev1.PodDNSConfig `json:"dnsConfig"`
		HostPorts   []struct {
			Name string
			Port int32
		}
	} `only:"v1"`

	ComponentDefRef                             string              `only:"v1alpha1"`
	Monitor, NoCreatePDB                        bool                `only:"v1alpha1"`
	Affinity                                    affinityFields      `only:"v1alpha1"`
	Tolerations                                 []corev1.Toleration `only:"v1alpha1"`
	EnabledLogs, Nodes                          []string            `only:"v1alpha1"`
	UpdateStrategy, RsmTransformPolicy          string              `only:"v1alpha1"`
	SwitchPolicy, ClassDefRef, UserResourceRefs any                 `only:"v1alpha1"`
}

type claimFields struct {
	Name                      string `need:"true"`
	PersistentVolumeClaimName string
	Labels, Annotations       map[string]string
	Spec                      struct {
		AccessModes []string `oneof:"ReadWriteOnce ReadOnlyMany ReadWriteMany ReadWriteOncePod"`
		VolumeMode  string   `oneof:"Filesystem Block"`
		Resources   struct {
			Requests corev1.ResourceList `need:"true"`
			Limits   corev1.ResourceList
		} `need:"true"`
		StorageClassName, VolumeAttributesClassName, VolumeName string
		Selector                                                metav1.LabelSelector
		DataSource, DataSourceRef                               corev1.TypedObjectReference
	} `need:"true"`
	// Some tools print an empty status here.
	Status any
}

type accountFields struct {
	Name              string `need:"true"`
	Disabled          bool
	SecretRefRevision string
	SecretRef         struct {
		Name                string `need:"true"`
		Namespace, Password string
	}
	PasswordConfig struct {
		Length, NumDigits, NumSymbols      int32
		LetterCase, Seed, SymbolCharacters string
	}
}

type serviceRefFields struct {
	Name, Namespace, Cluster, ServiceDescriptor string
	ClusterServiceSelector                      struct {
		Cluster    string
		Service    struct{ Component, Service, Port string }
		Credential struct{ Component, Name string }
		PodFQDNs   struct{ Component, Role string }
	}
}

type serviceFields struct {
	Name                                         string `need:"true"`
	ServiceName, ComponentSelector, RoleSelector string
	ShardingSelector                             string `only:"v1alpha1"`
	Annotations                                  map[string]string
	Spec                                         corev1.ServiceSpec
}

type schedulingFields struct {
	SchedulerName, NodeName   string
	NodeSelector              map[string]string
	Affinity                  corev1.Affinity
	Tolerations               []corev1.Toleration
	TopologySpreadConstraints []corev1.TopologySpreadConstraint
}

type affinityFields struct {
	PodAntiAffinity string `oneof:"Preferred Required"`
	Tenancy         string `oneof:"SharedNode DedicatedNode"`
	TopologyKeys    []string
	NodeLabels      map[string]string
}

type backupFields struct {
	Enabled, PitrEnabled, IncrementalBackupEnabled      bool
	Method, ContinuousMethod, RepoName, RetentionPeriod string
	CronExpression, IncrementalCronExpression           string
	StartingDeadlineMinutes                             int64
}
