// Package assertion evaluates the CEL expressions of scenario files, and says what a false one saw.
package assertion

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/ast"
	"cel.dev/cel-go/common/operators"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"cel.dev/cel-go/ext"
	"cel.dev/cel-go/interpreter"
	"cel.dev/cel-go/parser"
)

// The variables that an expression may use.
const (
	Cluster     = "cluster"
	Pods        = "pods"
	Objects     = "objects"
	Members     = "members"
	Logs        = "logs"
	OperatorLog = "operatorLog"
)

// costLimit is the limit that Kubernetes puts on all the expressions of one object.
const costLimit = 10_000_000

var environment = sync.OnceValues(func() (*cel.Env, error) {
	object := cel.MapType(cel.StringType, cel.DynType)
	return cel.NewEnv(
		cel.Variable(Cluster, object), cel.Variable(Pods, cel.ListType(object)), cel.Variable(Objects, cel.ListType(object)),
		cel.Variable(Members, cel.ListType(object)), cel.Variable(OperatorLog, cel.StringType),
		cel.Variable(Logs, cel.MapType(cel.StringType, cel.MapType(cel.StringType, cel.StringType))),
		ext.Strings(), ext.Sets(), ext.Lists(), cel.OptionalTypes(), cel.CrossTypeNumericComparisons(true),
		cel.ASTValidators(cel.ValidateRegexLiterals()), cel.EnableMacroCallTracking(),
	)
})

// Assertion is an expression that is true or false.
type Assertion struct {
	tree    *ast.AST
	program cel.Program
}

// Compile checks an expression. Its error is one line.
func Compile(text string) (*Assertion, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	checked, issues := env.Compile(text)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("at character %d: %s", first.Location.Column()+1, strings.TrimSuffix(first.Message, " (in container '')"))
	}
	if result := checked.OutputType(); !result.IsAssignableType(cel.BoolType) {
		return nil, fmt.Errorf("its result is of type %s, and not true or false", result)
	}
	program, err := env.Program(checked, cel.EvalOptions(cel.OptTrackState), cel.CostLimit(costLimit))
	return &Assertion{checked.NativeRep(), program}, err
}

// Uses reports whether the expression mentions a variable.
func (a *Assertion) Uses(variable string) bool {
	return slices.ContainsFunc(slices.Collect(maps.Values(a.tree.ReferenceMap())), func(r *ast.ReferenceInfo) bool { return r.Name == variable })
}

// Eval reports whether the expression is true. If it is not, seen has the values that decided it,
// such as "size(pods) is 2", after any error.
func (a *Assertion) Eval(variables map[string]any) (holds bool, seen []string) {
	result, details, err := a.program.Eval(variables)
	if result == types.True {
		return true, nil
	}
	if err != nil {
		seen = append(seen, err.Error())
	}
	if details != nil {
		seen = append(seen, a.operands(a.tree.Expr(), details.State())...)
	}
	return false, slices.Compact(seen)
}

// operands describes the values that the tests within an expression compared. A loop such as "all"
// stops at the item that decides it, so the values inside it are that item's.
func (a *Assertion) operands(e ast.Expr, state interpreter.EvalState) []string {
	value, evaluated := state.Value(e.ID())
	var parts []ast.Expr
	switch isTest := a.tree.GetType(e.ID()).IsExactType(types.BoolType); {
	case e.Kind() == ast.LiteralKind || e.Kind() == ast.ListKind:
		return nil
	case e.Kind() == ast.IdentKind && strings.HasPrefix(e.AsIdent(), "@"):
		// This is the variable in which a loop collects its result.
		return nil
	case e.Kind() == ast.ComprehensionKind && isTest:
		parts = []ast.Expr{e.AsComprehension().IterRange(), e.AsComprehension().LoopStep()}
	case e.Kind() == ast.CallKind && (isTest || e.AsCall().FunctionName() == operators.Conditional):
		if parts = e.AsCall().Args(); e.AsCall().IsMemberFunction() {
			parts = slices.Insert(slices.Clone(parts), 0, e.AsCall().Target())
		}
	case evaluated && value != nil && !types.IsUnknownOrError(value):
		text, _ := parser.Unparse(e, a.tree.SourceInfo())
		return []string{text + " is " + describe(value)}
	}
	var seen []string
	for _, part := range parts {
		seen = append(seen, a.operands(part, state)...)
	}
	return seen
}

// describe writes a value as CEL would, but an object or a member only by its name.
func describe(value ref.Val) string {
	switch value := value.(type) {
	case types.String:
		// Escapes could keep a secret from being recognised.
		return "'" + string(value) + "'"
	case traits.Lister:
		var items []string
		for next := value.Iterator(); next.HasNext() == types.True; {
			items = append(items, describe(next.Next()))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case traits.Mapper:
		for _, key := range []types.String{"metadata", "name", "pod"} {
			if inner, ok := value.Find(key); ok {
				return describe(inner)
			}
		}
		var entries []string
		for next := value.Iterator(); next.HasNext() == types.True; {
			key := next.Next()
			entries = append(entries, describe(key)+": "+describe(value.Get(key)))
		}
		slices.Sort(entries)
		return "{" + strings.Join(entries, ", ") + "}"
	}
	return fmt.Sprint(value.Value())
}
