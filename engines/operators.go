package engines

import (
	"fmt"
	"slices"

	"github.com/shakedown/shakedown/internal/safetext"
)

// The operators, as --operator names them.
const (
	KubeBlocks    = "kubeblocks"
	CloudNativePG = "cloudnative-pg"
)

// Operators lists the operators, the default first.
func Operators() []string { return []string{KubeBlocks, CloudNativePG} }

// Under returns the engine with the topologies that it has under an operator. An empty name means KubeBlocks.
func (e Engine) Under(operator string) (Engine, error) {
	switch topologies, bound := e.Bindings[operator]; {
	case operator == "" || operator == KubeBlocks:
		return e, nil
	case !slices.Contains(Operators(), operator):
		return e, safetext.Unknown("operator", operator, Operators())
	case !bound:
		return e, fmt.Errorf("the operator %s does not run %s", operator, e.Name)
	default:
		e.Operator, e.Topologies = operator, topologies
		return e, nil
	}
}

// FindUnder is like Find, for the topologies that the engine has under an operator.
func FindUnder(operator, engine, topology string) (Engine, Topology, error) {
	e, _, err := Find(engine, "")
	if err == nil {
		e, err = e.Under(operator)
	}
	if err != nil {
		return Engine{}, Topology{}, err
	}
	t, err := e.topology(topology)
	return e, t, err
}
