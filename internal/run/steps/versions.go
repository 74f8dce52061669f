package steps

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/scenario"
)

// upgradeEngineName is the step that makes a scenario's clusters start on an older version.
const upgradeEngineName = "upgrade-engine"

// NeedsOlderVersions reports whether a scenario may run another version of its database than the newest.
func NeedsOlderVersions(s scenario.Scenario) bool {
	return takes(s, upgradeEngineName) || s.Shape.ServiceVersion != "" || s.Manifest != nil
}

// targetVersion returns the highest version of a part's definition that starts with the numbers
// that a step names, if it names any.
func targetVersion(r *runner.Runner, p *runner.Part, asked string) (operator.Definition, error) {
	var names []string
	for _, version := range slices.Backward(append([]operator.Definition{p.Spec.Definition}, r.Versions(p.Spec.Definition)...)) {
		if asked == "" || strings.HasPrefix(version.ServiceVersion+".", asked+".") {
			return version, nil
		}
		names = append(names, version.ServiceVersion)
	}
	slices.Sort(names)
	reason := fmt.Sprintf("definition %s has no version %s that can run here; it has: %s", p.Spec.Definition.Name, asked, strings.Join(slices.Compact(names), ", "))
	return operator.Definition{ServiceVersion: asked}, runner.Skip{Reason: reason, Environment: true}
}

func upgradeEngine() runner.Step {
	return runner.Step{
		StepInfo: info(upgradeEngineName, "Move the database to its newest version", "version"), Operation: "Upgrade", Older: true,
		Row: func(r *runner.Runner, params scenario.Params) []history.Param {
			p := r.Blueprint.Part("")
			to, _ := targetVersion(r, p, params.Version)
			return append(componentRow(r, params),
				history.Param{Key: "ComponentVersionFrom", Value: p.Spec.Definition.ServiceVersion}, history.Param{Key: "ComponentVersionTo", Value: to.ServiceVersion})
		},
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			db, p := r.DB, r.DB.Part("")
			from := p.Spec.Definition
			to, err := targetVersion(r.Runner, p, params.Version)
			switch {
			case err != nil:
				return runner.Action{}, err
			case from.ServiceVersion == to.ServiceVersion && params.Version != "":
				return runner.Action{}, skipf("the cluster has version %s already; start it on another with shape.serviceVersion", to.ServiceVersion)
			case from.ServiceVersion == to.ServiceVersion:
				return runner.Action{}, skipf("definition %s has no version above %s", from.Name, from.ServiceVersion)
			}
			p.Spec.Definition = to
			witness, commands := "the server", r.Topology.Commands
			silent := r.Topology.Driver == "" || r.Topology.NoVersion || commands != nil && commands.Version == ""
			if silent {
				witness = "the label"
			}
			return runner.Action{
				Allow: allowDisturbing(p, db.Pods(p.Name)...), Patience: r.StoragePatience(),
				Act: applying(db, operator.Upgrade{Components: []operator.Component{p.Spec}}),
				Prove: inEveryPod(db, p, func(ctx context.Context, pod operator.Pod) error {
					if !pod.Runs(to) {
						return fmt.Errorf("its labels do not name version %s", to.ServiceVersion)
					}
					if silent {
						return nil
					}
					return checkVersion(ctx, r, pod, to.ServiceVersion)
				}, func() string {
					return fmt.Sprintf("%s went from %s to %s", witness, from.ServiceVersion, to.ServiceVersion)
				}),
			}, nil
		},
	}
}

// checkVersion asks a pod's server for its version.
func checkVersion(ctx context.Context, r *runner.Execution, pod operator.Pod, want string) error {
	version, err := askPod(ctx, r, pod, "")
	if err == nil && !sameVersion(version, want) {
		err = fmt.Errorf("its server is version %s, not %s", version, want)
	}
	return err
}

var versionNumbers = regexp.MustCompile(`\d+(\.\d+)*`)

// sameVersion compares the numbers that both have, so PostgreSQL 14.7 (Debian) is the service
// version 14.7.2. A service version with no number, such as latest, claims nothing.
func sameVersion(shown, service string) bool {
	shown, service = versionNumbers.FindString(shown)+".", versionNumbers.FindString(service)+"."
	return service == "." || strings.HasPrefix(shown, service) || strings.HasPrefix(service, shown)
}

func upgradeDefinition() runner.Step {
	return runner.Step{
		StepInfo: info("upgrade-definition", "Move the cluster to the upgraded addon's definitions"), Operation: "Upgrade Definition",
		Plan: func(r *runner.Execution, _ scenario.Params) (runner.Action, error) {
			db := r.DB
			var moved []operator.Component
			var parts []string
			for i := range db.Shape {
				p := &db.Shape[i]
				to := r.Blueprint[i].Spec.Definition
				if to.Name == p.Spec.Definition.Name {
					continue
				}
				versions := r.Versions(to)
				if same := slices.IndexFunc(versions, func(d operator.Definition) bool { return d.ServiceVersion == p.Spec.Definition.ServiceVersion }); same >= 0 {
					to = versions[same]
				}
				p.Spec.Definition = to
				moved, parts = append(moved, p.Spec), append(parts, p.Name)
			}
			if len(moved) == 0 {
				return runner.Action{}, skipf("the cluster already has the addon's newest definitions")
			}
			return runner.Action{
				Allow: allowDisturbing(db.Part(""), db.Pods(parts...)...), Patience: r.StoragePatience(),
				Act: applying(db, operator.Upgrade{Components: moved}),
				Prove: func(context.Context) history.Event {
					pods := db.Pods(parts...)
					for _, pod := range pods {
						if to := db.Part(pod.Part).Spec.Definition; !pod.Runs(to) {
							return proved(false, "pod %s is not of definition %s", pod.Name, to.Name)
						}
					}
					return proved(true, "all %d pods are of the new definitions, such as %s", len(pods), moved[0].Definition.Name)
				},
			}, nil
		},
	}
}
