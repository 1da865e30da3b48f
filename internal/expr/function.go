package expr

import (
	"maps"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/types"
)

// function defines an operator or a function. It has a kernel or a control, unless it is only
// another spelling and resolves to some other call.
type function struct {
	resolve resolver
	// kernel computes the call from its evaluated arguments.
	kernel kernelMaker
	// control evaluates the arguments itself, so it can skip some for some rows.
	control func(c *Call, args []evaluator) evaluator
	// seesNulls says that a NULL argument does not simply make the kernel's result NULL.
	seesNulls bool
	// volatile says that the same arguments may give different results.
	volatile bool
	// canFail is nil if no call can.
	canFail func(*Call) bool
}

// resolver checks a new call, coerces its arguments in place and sets its type. It returns the
// call, or another expression that means the same.
type resolver func(c *Call) (Expr, error)

func (f function) isStrict() bool { return f.kernel != nil && !f.seesNulls }

func always(*Call) bool { return true }

// functions is filled by each family's init, since resolvers refer back to it.
var functions = map[string]function{}

func define(family map[string]function) { maps.Copy(functions, family) }

// NewCall resolves an operator or function by name, checks its arguments and coerces them. An
// error is a *diag.Error, whose position is for the caller to set.
func NewCall(name string, args ...Expr) (Expr, error) {
	upper := strings.ToUpper(name)
	f := findFunction(upper)
	if f.resolve == nil {
		return nil, diag.UndefinedFunction.Errorf(0, "unknown function %s", name).
			WithHint("SHOW FUNCTIONS lists the functions").Suggest(name, Functions())
	}
	return f.resolve(&Call{Name: upper, Args: slices.Clone(args)})
}

// Functions returns the sorted names of the scalar functions, without the operators.
func Functions() []string {
	var names []string
	unlisted := []string{onlyValue, Case, Field, Clamp, Item}
	for name := range functions {
		_, isOperator := binding[name]
		if !isOperator && !slices.Contains(unlisted, name) && !strings.Contains(name, " ") {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// alias defines another name for a function.
func alias(name string) function {
	return function{resolve: func(c *Call) (Expr, error) { return NewCall(name, c.Args...) }}
}

// returns resolves a call that has a fixed type. See match for the signature.
func returns(result types.Type, signature string) resolver {
	return matching(signature, func(c *Call) (Expr, error) { return typed(c, result) })
}

// matching resolves a call by a signature, and then by next.
func matching(signature string, next resolver) resolver {
	return func(c *Call) (Expr, error) {
		if err := match(c, signature); err != nil {
			return nil, err
		}
		return next(c)
	}
}

func typed(c *Call, result types.Type) (Expr, error) {
	c.Of = result
	return c, nil
}

// match coerces a call's arguments to a signature such as "text, integer?" or "text, text...":
// parameters by the names in asParameter, of which the last may be optional or repeated.
func match(c *Call, signature string) error {
	parameters := strings.Fields(strings.ReplaceAll(signature, ",", ""))
	if len(c.Args) < len(parameters)-strings.Count(signature, "?") ||
		len(c.Args) > len(parameters) && !strings.HasSuffix(signature, "...") {
		return mismatch(c, signature)
	}
	args := make([]Expr, len(c.Args))
	for i, arg := range c.Args {
		t, ok := asParameter(strings.TrimRight(parameters[min(i, len(parameters)-1)], "?."), arg)
		if !ok {
			return mismatch(c, signature)
		}
		var err error
		args[i], err = NewCast(arg, t, false)
		if err != nil {
			return err
		}
	}
	c.Args = args
	return nil
}

// asParameter returns the type that a parameter makes of an argument, if it takes it.
func asParameter(parameter string, arg Expr) (types.Type, bool) {
	t := arg.Type()
	isNull := t.Kind == types.KindNull
	switch parameter {
	case "value":
		return t, true
	case "printable":
		return types.String, true
	case "text":
		return types.String, isNull || t.Kind == types.KindString
	case "bytes":
		return types.Bytes, isNull || t.Storage() == types.StoreBytes
	case "condition":
		return types.Boolean, isNull || t.Kind == types.KindBoolean
	case "integer":
		return orIfNull(t, types.Int), isNull || t.IsInteger()
	case "number":
		return orIfNull(t, types.Int), isNull || t.IsNumeric()
	case "double":
		return types.Double, isNull || t.IsNumeric()
	case "array":
		return orIfNull(t, types.Array(types.Null)), isNull || t.Kind == types.KindArray
	case "map":
		return orIfNull(t, types.Map(types.Null, types.Null)), isNull || t.Kind == types.KindMap
	case "collection":
		return orIfNull(t, types.Array(types.Null)), isNull || t.IsCollection()
	case "unit":
		return t, isTextLiteral(arg)
	case "time":
		if isNull || isTextLiteral(arg) {
			return types.Timestamp(types.MaxTimePrecision), true
		}
		return t, isTemporal(t)
	default:
		return t, false
	}
}

func orIfNull(t, fallback types.Type) types.Type {
	if t.Kind == types.KindNull {
		return fallback
	}
	return t
}

func mismatch(c *Call, signature string) error {
	if _, isOperator := binding[c.Name]; isOperator {
		return cannotApply(c).WithHint("%s takes %s", c.Name, spellSignature(signature))
	}
	return cannotApply(c).WithHint("write %s(%s)", c.Name, spellSignature(signature))
}

func spellSignature(signature string) string {
	parameters := strings.Split(strings.NewReplacer("printable", "text", "double", "number").Replace(signature), ", ")
	for i, parameter := range parameters {
		if name, isOptional := strings.CutSuffix(parameter, "?"); isOptional {
			parameters[i] = "[" + name + "]"
		}
	}
	return strings.Join(parameters, ", ")
}

func cannotApply(c *Call) *diag.Error {
	const mostShown = 8
	var names []string
	for _, arg := range c.Args[:min(len(c.Args), mostShown)] {
		names = append(names, arg.Type().String())
	}
	if len(c.Args) > mostShown {
		names = append(names, "...")
	}
	name := strings.Replace(c.Name, Negate, "-", 1)
	return diag.UndefinedFunction.Errorf(0, "%s cannot be applied to (%s)", name, strings.Join(names, ", "))
}

// IsFunction reports whether NewCall knows a name, given in upper case.
func IsFunction(name string) bool { return findFunction(name).resolve != nil }
