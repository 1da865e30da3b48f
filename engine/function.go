package engine

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/planner"
)

// function is planner.Planner.Function. It notes what it hands out.
func (n *names) function(name string) (*ast.CreateFunction, error) {
	object := n.catalog.Function(n.owner, name)
	if object == nil {
		return nil, nil
	}
	if !slices.Contains(n.called, object) {
		n.called = append(n.called, object)
	}
	return declarationOf[*ast.CreateFunction](object)
}

// functionNames lists, sorted, all functions or only those that are not built in.
func (n *names) functionNames(onlyUsers bool) []string {
	all := planner.Functions()
	if onlyUsers {
		all = expr.RegisteredFunctions()
	}
	for _, function := range n.catalog.Functions(n.owner) {
		all = append(all, strings.ToUpper(function.Name))
	}
	slices.Sort(all)
	return slices.Compact(all)
}

// definedFunction finds a function that was defined in SQL, or says why there is none.
func (n *names) definedFunction(name ast.Ident) (*catalog.Object, error) {
	if object := n.catalog.Function(n.owner, name.Name); object != nil {
		return object, nil
	}
	if slices.Contains(planner.Functions(), strings.ToUpper(name.Name)) {
		return nil, diag.WrongObjectType.Errorf(name.Pos, "function %s was not made by CREATE FUNCTION", name.Name)
	}
	return nil, diag.UndefinedFunction.Errorf(name.Pos, "there is no function named %q", name.Name).
		Suggest(name.Name, n.functionNames(true))
}

// createFunction does nothing for a function that is there already, so that a script can be run again.
func (st *statement) createFunction(node *ast.CreateFunction) error {
	object, old := catalog.NewFunction(node), st.names.catalog.Function(st.session.owner, node.Name.Name)
	if node.Temporary {
		object.Owner = st.session.owner
	}
	switch {
	case old == nil:
		object.ID = st.names.catalog.NewID()
	case old.Owner == object.Owner && slices.Equal(old.Signature, object.Signature):
		return st.redeclare(creation{old: old}, object)
	case node.IfNotExists:
		return nil
	case old.Owner != object.Owner || !node.OrReplace:
		return diag.DuplicateFunction.Errorf(node.Name.Pos, "%s already exists", old).
			WithHint("DROP FUNCTION %s first; OR REPLACE serves if both are TEMPORARY, or neither", old.Name)
	default:
		if err := st.checkUncalled(old, node.Name.Pos, false); err != nil {
			return err
		}
		object.ID = old.ID
	}
	if err := st.planner().CheckFunction(st.ctx, node); err != nil {
		return err
	}
	if at := slices.IndexFunc(st.names.called, isTemporary); at >= 0 && !node.Temporary {
		return outlasts(object, st.names.called[at])
	}
	return st.put(object)
}

func isTemporary(object *catalog.Object) bool { return object.Owner != catalog.Shared }

func outlasts(object, temporary *catalog.Object) error {
	return diag.Errorf(0, "%s would outlast %s, which is temporary", object, temporary).
		WithHint("make both of them TEMPORARY, or neither")
}

// checkComputedColumns refuses a shared table that could not be read once the session has ended.
func (st *statement) checkComputedColumns(object *catalog.Object) error {
	called := st.tx.Catalog().ComputesWith(st.session.owner, object)
	if at := slices.IndexFunc(called, isTemporary); at >= 0 && !isTemporary(object) {
		return outlasts(object, called[at])
	}
	return nil
}

// checkUncalled refuses to change a function that a table's column calls or, unless they go too, a materialized
// view. Plain views and other functions are only left without it.
func (st *statement) checkUncalled(function *catalog.Object, pos diag.Pos, viewsGo bool) error {
	objects := st.tx.Catalog()
	for object := range objects.All() {
		if object.IsMaterialized() && !viewsGo && slices.Contains(object.Reads, function.ID) ||
			slices.Contains(objects.ComputesWith(object.Owner, object), function) {
			return diag.DependentObjects.Errorf(pos, "%s is called by %s", function, object).
				WithHint("drop that first, or give the new function another name")
		}
	}
	return nil
}

func (st *statement) dropFunction(node *ast.Drop) error {
	function, err := st.names.definedFunction(node.Name)
	if err == nil && node.Temporary && !isTemporary(function) {
		err = diag.WrongObjectType.Errorf(node.Name.Pos, "%s is not temporary", function)
	}
	switch {
	case err != nil && node.IfExists:
		return nil
	case err != nil:
		return err
	}
	if err := st.checkUncalled(function, node.Name.Pos, node.Cascade); err != nil {
		return err
	}
	return st.remove(function, node.Name.Pos, node.Cascade)
}

// IsFunctionName reports whether a name, in upper case, is that of a built-in or registered function, or a keyword
// that reads as one.
func IsFunctionName(name string) bool { return planner.IsFunctionName(name) }
