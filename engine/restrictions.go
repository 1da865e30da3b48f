package engine

import (
	"errors"
	"net/url"
	"regexp"
	"strings"

	"github.com/streamsql/streamsql/connector/filesystem"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/settings"
)

// checkAllowed refuses a statement that writes, where none may.
func (st *statement) checkAllowed(node ast.Statement) error {
	switch pos := node.Origin().Pos; {
	case OnlyReads(node):
		return nil
	case st.session.options.ReadOnly:
		return diag.InsufficientPrivilege.Errorf(pos, "this user may only read")
	case st.readOnly:
		return diag.ReadOnlyTransaction.Errorf(pos, "a READ ONLY transaction cannot change anything")
	default:
		return nil
	}
}

// OnlyReads reports whether a statement leaves all but its session as it is.
func OnlyReads(node ast.Statement) bool {
	switch node.(type) {
	case *ast.QueryStatement, *ast.Explain, *ast.Describe, *ast.Show, *ast.ShowCreate, *ast.Set, *ast.Reset,
		*ast.ExplainWhy, *ast.Declare, *ast.Subscribe, *ast.Fetch, *ast.Close, *ast.Use, *ast.ShowCurrent:
		return true
	case *ast.CopyTo, *ast.ShowParameter, *ast.Deallocate, *ast.Discard, *ast.Unlisten:
		return true
	default:
		return false
	}
}

// restricted reports whether the session is that of a client, who does not own the process.
func (e *environment) restricted() bool { return e.options.ReadOnly || e.options.Confined }

// initialSettings are those that the session starts with and is reset to. A client has the memory limit that holds,
// which the owner may have changed.
func (e *environment) initialSettings() settings.Settings {
	initial := e.db.options.Settings
	if e.restricted() {
		initial.MemoryLimit = e.db.memory.Limit()
	}
	return initial
}

// admit refuses the options of a connector that the session's own statement may not give.
func (e *environment) admit(given []connector.Option) error {
	if e.options.ReadOnly && len(given) > 0 {
		return diag.InsufficientPrivilege.Errorf(given[0].Pos, "this user may read only what is in the catalog")
	}
	if !e.options.Confined {
		return nil
	}
	options, err := connector.ExpandSecrets(given)
	if err != nil {
		return err
	}
	for _, option := range options {
		if strings.EqualFold(option.Key, "connector") && strings.EqualFold(option.Value, "stdin") {
			return diag.InsufficientPrivilege.Errorf(option.Pos, "a client cannot read the server's standard input")
		}
		for _, path := range filesNamedBy(option) {
			if err := e.admitFile(option.Pos, path); err != nil {
				return err
			}
		}
	}
	return nil
}

// namesFile matches the keys of the options whose values are paths.
var namesFile = regexp.MustCompile(`(?i)(^|[.-])(path|location|file|sslrootcert|sslcert|sslkey)$`)

// filesNamedBy returns the path that is an option's value, or those among the parameters of its URL.
func filesNamedBy(option connector.Option) (paths []string) {
	if namesFile.MatchString(option.Key) {
		return []string{option.Value}
	}
	_, query, _ := strings.Cut(option.Value, "?")
	parameters, _ := url.ParseQuery(query) // it has all those that can be read
	for key, values := range parameters {
		if strings.EqualFold(option.Key, "url") && namesFile.MatchString(key) {
			paths = append(paths, values...)
		}
	}
	return paths
}

// admitFile gives the same error whether or not the file is there.
func (e *environment) admitFile(pos diag.Pos, path string) error {
	confinement := filesystem.Confinement{Within: e.options.Files, Except: e.db.options.Dir}
	switch {
	case !e.options.Confined || confinement.Allows(path):
		return nil
	case e.options.Files == "":
		return diag.InsufficientPrivilege.Errorf(pos, "a client cannot name the server's files").
			WithHint("start the server with --files FOLDER, or declare the table in a start-up script")
	default:
		return diag.InsufficientPrivilege.Errorf(pos,
			"a client can name only files under %s, links included, and none of the database's own", e.options.Files)
	}
}

// withoutSecrets returns an error whose text does not quote the value of any ${secret:NAME}.
func withoutSecrets(err error) error {
	if err == nil || connector.HideSecretValues(err.Error()) == err.Error() {
		return err
	}
	hidden := diag.StateOf(err).Errorf(0, "%s", connector.HideSecretValues(err.Error()))
	if placed, ok := errors.AsType[*diag.Error](err); ok {
		hidden.Pos = placed.Pos
		hidden.Message = connector.HideSecretValues(placed.Message)
		hidden.Hint = connector.HideSecretValues(placed.Hint)
	}
	return hidden
}
