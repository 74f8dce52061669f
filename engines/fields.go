package engines

import (
	"cmp"
	"maps"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/shakedown/shakedown/dbclient/driver"
	"github.com/shakedown/shakedown/internal/yamlfile"
)

// The limits of an engine file.
const (
	maxItems       = 50
	maxText        = 100
	maxReplicas    = 1000
	maxPort        = 65535
	maxConnections = 100_000
	// A command is sent in the address of a request, which proxies keep short.
	maxCommand     = 2000
	maxCommandRate = 200
	// A shell has its own meanings for the exit statuses above this.
	maxStatus = 125
)

func (f *file) fields() []yamlfile.Field {
	t := &f.topology
	return []yamlfile.Field{
		yamlfile.Required("name", "The engine's name in reports.", name(&f.Name)),
		yamlfile.Optional("title", "Its name in the matrix. The default is its name.", yamlfile.Text(&f.Title, maxText)),
		yamlfile.Optional("addon", "The name of its Helm chart. The default is its name.", yamlfile.Formed(&f.Addon, yamlfile.ObjectForm)),
		yamlfile.Optional("clusterDefinition", "The addon's ClusterDefinition, if it has one.", yamlfile.Formed(&f.ClusterDefinition, yamlfile.ObjectForm)),
		yamlfile.Optional("topology", "The topology of that ClusterDefinition.", name(&t.Name)),
		yamlfile.Optional("single", "Set if the cluster cannot have a second replica.", yamlfile.Boolean(&t.Single)),
		yamlfile.Required("components", "The cluster's components. The first holds the data.", list(f.readComponent, func(d yamlfile.Definitions) *yamlfile.Schema {
			return d.Object(componentFields(&Component{}))
		})),
		yamlfile.Optional("service", "Where applications connect.", yamlfile.Mapping([]yamlfile.Field{
			yamlfile.Optional("name", "What follows the cluster's name and a dash. The default is the component's name, twice.", name(&t.Service.Name)),
			yamlfile.Optional("component", "The component behind it. The default is the first.", f.component(&t.Service.Component)),
			yamlfile.Optional("port", "The default is the component's port.", yamlfile.Count(&t.Service.Port, maxPort)),
			yamlfile.Optional("createFor", "A role label. If the addon makes no Service, the cluster asks for one that leads to this role.", word(&t.Service.Role)),
		})),
		yamlfile.Optional("driver", "The driver whose protocol the database speaks, such as redis, postgresql, mysql, mongodb or etcd.", name(&t.Driver)),
		yamlfile.Optional("commands", "Shell commands that run in the database's pods, in place of a driver.", f.commands()),
		yamlfile.Optional("transfers", "Also move money between accounts, and check their total. The drivers mysql and postgresql can.", yamlfile.Boolean(&t.Transfers)),
		yamlfile.Optional("promise", "What the database promises. By default it loses no acknowledged write.", yamlfile.Mapping([]yamlfile.Field{
			yamlfile.Optional("replicationLag", "A primary that is replaced may lose its writes from this long before.", yamlfile.Duration(&t.Promise.ReplicationLag)),
			yamlfile.Optional("fencing", "Two members never acknowledge writes as primary at once.", yamlfile.Boolean(&t.Promise.Fencing)),
			yamlfile.Optional("linearizable", "Reads and writes are linearizable. Of the built-in drivers, etcd and mongodb can check it.", yamlfile.Boolean(&t.Promise.Linearizable)),
		})),
		yamlfile.Optional("failover", "How a dead primary is replaced.", yamlfile.Mapping([]yamlfile.Field{
			yamlfile.Optional("time", "How long that takes. The default is 30s.", yamlfile.Duration(&t.Failover)),
			yamlfile.Optional("by", "Who decides. The default is monitors if there are any, primaries if there are shards, and else members.",
				yamlfile.Choice(&f.arbiter, yamlfile.Fixed(slices.Sorted(maps.Keys(arbiters))...))),
			yamlfile.Optional("writers", "How many members it takes to accept a write. The default is 1 with a replicationLag, and else a majority.",
				yamlfile.Count(&t.Survival.Writers, maxReplicas)),
		})),
		yamlfile.Optional("connections", "How many connections connection-stress opens. The default is 50.", yamlfile.Count(&t.Connections, maxConnections)),
		yamlfile.Optional("backup", "The backup method that makes a file.", word(&t.Backup)),
		yamlfile.Optional("steps", "Steps to add to the lifecycle suite.", f.steps(&t.Steps)),
		yamlfile.Optional("faults", "Steps to add to the faults suite.", f.steps(&t.Faults)),
	}
}

func componentFields(c *Component) []yamlfile.Field {
	roles := yamlfile.Mapping([]yamlfile.Field{
		yamlfile.Optional("primary", "The primary's role label.", word(&c.PrimaryLabel)),
		yamlfile.Optional("replica", "A replica's role label.", word(&c.ReplicaLabel)),
	})
	readRoles := roles.Read
	roles.Read = func(n *yaml.Node, field string) error {
		c.PrimaryLabel, c.ReplicaLabel = "", ""
		err := readRoles(n, field)
		if err == nil && (c.PrimaryLabel == "") != (c.ReplicaLabel == "") {
			return yamlfile.Refuse(n, "roles needs both primary and replica, or neither if the addon has no roles")
		}
		return err
	}
	return []yamlfile.Field{
		yamlfile.Required("name", "The component's name in the cluster.", name(&c.Name)),
		yamlfile.Optional("definition", "A regular expression for the name of its ComponentDefinition. The default is its name, then a version.",
			yamlfile.Parsed(&c.Definition, "a regular expression", func(s string) bool { _, err := regexp.Compile(s); return err == nil })),
		yamlfile.Optional("container", "The container of its server. The default is its name.", yamlfile.Formed(&c.Container, yamlfile.ObjectForm)),
		yamlfile.Optional("port", "The port on which its server takes clients.", yamlfile.Count(&c.Port, maxPort)),
		yamlfile.Optional("account", "The system account that clients log in with.", word(&c.Account)),
		yamlfile.Optional("roles", "Its role labels. The first component's default is primary and secondary; {} means none.", roles),
		yamlfile.Optional("monitor", "Set if its pods watch the first component's, as Redis sentinels do.", yamlfile.Boolean(&c.Probed)),
		yamlfile.Optional("replicas", "The default is 3.", yamlfile.Count(&c.Replicas, maxReplicas)),
		yamlfile.Optional("shards", "The number of shards, if it is a sharding.", yamlfile.Count(&c.Shards, maxReplicas)),
		yamlfile.Optional("cpu", "CPU for each replica. The default is 1.", yamlfile.Formed(&c.CPU, yamlfile.CPUForm)),
		yamlfile.Optional("memory", "Memory for each replica. The default is 512Mi.", yamlfile.Formed(&c.Memory, yamlfile.SizeForm)),
		yamlfile.Optional("storage", "The size of each volume. The default is 1Gi for the first component and monitors, and else none.", yamlfile.Formed(&c.Storage, yamlfile.SizeForm)),
	}
}

func (f *file) readComponent(n *yaml.Node) error {
	t := &f.topology
	c := Component{Replicas: 3, CPU: "1", Memory: "512Mi"}
	if c.Data = len(t.Components) == 0; c.Data {
		c.PrimaryLabel, c.ReplicaLabel = "primary", "secondary"
		if t.Single {
			c.Replicas = 1
		}
	}
	switch err := yamlfile.ReadFields(n, "a component", componentFields(&c)); {
	case err != nil:
		return err
	case slices.Contains(f.componentNames(), c.Name):
		return yamlfile.Refuse(keyOf(n, "name"), "the name %q is that of an earlier component", c.Name)
	case c.Data && c.Probed:
		return yamlfile.Refuse(keyOf(n, "monitor"), "the first component holds the data, so it cannot be a monitor")
	case (c.Data || c.Probed) && c.Port == 0:
		return yamlfile.Refuse(n, "component %s lacks the field \"port\"", c.Name)
	}
	if c.Probed = c.Probed || c.Data; c.Probed {
		c.Storage = cmp.Or(c.Storage, "1Gi")
	}
	// The name alone would also match the definitions of other components, such as NAME-sentinel.
	c.Definition, c.Container = cmp.Or(c.Definition, "^"+c.Name+`(-\d|-lab-|$)`), cmp.Or(c.Container, c.Name)
	t.Components = append(t.Components, c)
	return nil
}

func (f *file) commands() yamlfile.Value {
	c := &driver.Commands{}
	v := yamlfile.Mapping([]yamlfile.Field{
		yamlfile.Required("write", "Stores $VALUE under $KEY, at $HOST and $PORT.", script(&c.Write)),
		yamlfile.Required("read", "Prints each key that starts with $PREFIX, then its value, from the server's own copy.", script(&c.Read)),
		yamlfile.Required("role", "Prints primary or replica. A replica may add the name of its primary.", script(&c.Role)),
		yamlfile.Optional("version", "Prints the server's version.", script(&c.Version)),
		yamlfile.Optional("refused", "The exit status by which write says that it had no effect.", yamlfile.Count(&c.Refused, maxStatus)),
		yamlfile.Optional("rate", "The most writes in a second. The default is 5.", yamlfile.Count(&c.Rate, maxCommandRate)),
	})
	read := v.Read
	v.Read = func(n *yaml.Node, field string) error {
		f.topology.Commands = c
		return read(n, field)
	}
	return v
}

// steps takes for each step either its name, or a mapping that also names a component.
func (f *file) steps(to *[]Step) yamlfile.Value {
	fields := func(s *Step) []yamlfile.Field {
		return []yamlfile.Field{
			yamlfile.Required("name", "The step's name.", name(&s.Name)),
			yamlfile.Optional("component", "The component that it acts on. The default is the first.", f.component(&s.Component)),
		}
	}
	return list(func(n *yaml.Node) error {
		*to = append(*to, Step{})
		step := &(*to)[len(*to)-1]
		if n.Kind == yaml.MappingNode {
			return yamlfile.ReadFields(n, "a step", fields(step))
		}
		return name(&step.Name).Read(n, "a step")
	}, func(d yamlfile.Definitions) *yamlfile.Schema {
		return &yamlfile.Schema{AnyOf: []*yamlfile.Schema{name(nil).Schema(d), d.Object(fields(&Step{}))}}
	})
}

// component is the name of one of the file's own components, which a schema cannot list.
func (f *file) component(to *string) yamlfile.Value {
	v := yamlfile.Choice(to, f.componentNames)
	v.Schema = name(nil).Schema
	return v
}

// list takes one item or more. Like the values below it is only ever read, and never written.
func list(read func(*yaml.Node) error, item func(yamlfile.Definitions) *yamlfile.Schema) yamlfile.Value {
	return yamlfile.Value{
		Read: func(n *yaml.Node, field string) error {
			items := yamlfile.ItemsOf(n)
			if len(items) == 0 || len(items) > maxItems {
				return yamlfile.Refuse(n, "%s must have from 1 to %d items, not %d", field, maxItems, len(items))
			}
			for _, n := range items {
				if err := read(n); err != nil {
					return err
				}
			}
			return nil
		},
		Schema: func(d yamlfile.Definitions) *yamlfile.Schema {
			return &yamlfile.Schema{AnyOf: []*yamlfile.Schema{{Type: []string{"array"}, MinItems: 1, MaxItems: maxItems, Items: item(d)}, item(d)}}
		},
	}
}

func name(to *string) yamlfile.Value {
	const longest = 63
	return yamlfile.Scalar(`a name of at most 63 letters, digits and dashes that starts with a letter, other than "all"`,
		yamlfile.Schema{Type: []string{"string"}, Pattern: `^[A-Za-z][A-Za-z0-9-]*$`, MaxLength: longest},
		func(s string) bool { *to = strings.ToLower(s); return len(s) <= longest && checkName(*to) == nil }, nil)
}

// word keeps its letter case, since it must equal a name in the addon.
func word(to *string) yamlfile.Value {
	pattern := regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}$`)
	return yamlfile.Scalar("a word of letters, digits, dots, dashes and underscores", yamlfile.Schema{Type: []string{"string"}, Pattern: pattern.String()},
		func(s string) bool { *to = s; return pattern.MatchString(s) }, nil)
}

// script does not quote what it refuses, since a command may hold a password.
func script(to *string) yamlfile.Value {
	return yamlfile.Value{
		Read: func(n *yaml.Node, field string) error {
			if *to = strings.TrimSpace(n.Value); n.Kind != yaml.ScalarNode || yamlfile.IsNull(n) || *to == "" || len(*to) > maxCommand || strings.Contains(*to, "\x00") {
				return yamlfile.Refuse(n, "%s must be a shell command, as one text of at most %d bytes", field, maxCommand)
			}
			return nil
		},
		Schema: func(yamlfile.Definitions) *yamlfile.Schema {
			return &yamlfile.Schema{Type: []string{"string"}, Pattern: `\S`, MaxLength: maxCommand}
		},
	}
}
