package steps

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/shakedown/shakedown/engines"
	"github.com/shakedown/shakedown/history"
	"github.com/shakedown/shakedown/internal/operator"
	"github.com/shakedown/shakedown/internal/run/runner"
	"github.com/shakedown/shakedown/scenario"
)

const static = "static"

func parameterOf(topology engines.Topology, params scenario.Params) engines.Parameter {
	if params.Name != "" {
		return engines.Parameter{Name: params.Name, Value: params.Value}
	}
	if params.Parameter == static {
		return topology.Tuning.Static
	}
	return topology.Tuning.Dynamic
}

func reconfigure() runner.Step {
	return runner.Step{
		StepInfo: info("reconfigure", "Change a parameter", "parameter", "name", "value"), Operation: "Reconfiguring",
		Row: func(r *runner.Runner, p scenario.Params) []history.Param {
			parameter := parameterOf(r.Topology, p)
			return given(append(componentRow(r, p), history.Param{Key: parameter.Name, Value: parameter.Value})...)
		},
		Unfit: func(topology engines.Topology, params scenario.Params) string {
			if why := needsClient(topology, params); why != "" || parameterOf(topology, params).Name != "" {
				return why
			}
			return "the engine has no " + cmp.Or(params.Parameter, "dynamic") + " parameter that its members show"
		},
		Plan: func(r *runner.Execution, params scenario.Params) (runner.Action, error) {
			db, p, tuning, wanted := r.DB, r.DB.Part(""), r.Topology.Tuning, parameterOf(r.Topology, params)
			pods, err := groupOf(r, scenario.Params{})
			if err != nil {
				return runner.Action{}, err
			}
			var before, after string
			act := runner.Action{
				Patience: r.StoragePatience(),
				Ready: func(ctx context.Context) (err error) {
					if before, err = askPod(ctx, r, pods[0], wanted.Name); err == nil && shows(before, before, wanted.Value) {
						return skipf("%s is already %s", wanted.Name, before)
					}
					return err
				},
				Act: applying(db, operator.Reconfigure{Component: p.Name, Setting: operator.Setting{Template: tuning.Template, File: tuning.File, Name: wanted.Name, Value: wanted.Value}}),
				Prove: inEveryPod(db, p, func(ctx context.Context, pod operator.Pod) (err error) {
					if after, err = askPod(ctx, r, pod, wanted.Name); err == nil && !shows(before, after, wanted.Value) {
						err = fmt.Errorf("its server has %s = %s, not %s", wanted.Name, after, wanted.Value)
					}
					return err
				}, func() string { return fmt.Sprintf("%s went from %s to %s", wanted.Name, before, after) }),
			}
			// A parameter that the file names may need a restart, unless the file calls it dynamic.
			if params.Parameter == static || params.Parameter == "" && params.Name != "" {
				act.Allow = allowDisturbing(p, db.Pods(p.Name)...)
			}
			return act, nil
		},
	}
}

var (
	measure  = regexp.MustCompile(`^(-?[\d.]+) ?([a-z]*)$`)
	switches = strings.NewReplacer("true", "on", "yes", "on", "false", "off", "no", "off")
)

// shows reports whether a server that showed one value before now shows the wanted one. It may use
// another unit, such as bytes for 1gb. A change is then all that can be seen.
func shows(before, now, wanted string) bool {
	plain := func(value string) string { return switches.Replace(strings.ToLower(strings.Trim(value, `'" `))) }
	a, b := measure.FindStringSubmatch(plain(now)), measure.FindStringSubmatch(plain(wanted))
	return plain(now) == plain(wanted) || a != nil && b != nil && a[2] != b[2] && now != before
}
