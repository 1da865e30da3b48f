package bind

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
)

// qualifier finds the source that a dotted name starts with, as [[catalog.]database.]table, and returns the
// parts after that. It gives nil if there is none.
func (r *relation) qualifier(parts []ast.Ident) (*source, []ast.Ident) {
	if table := r.source(parts[0].Name); table != nil {
		return table, parts[1:]
	}
	if strings.EqualFold(parts[0].Name, ast.DefaultCatalog) {
		parts = parts[1:]
	}
	for _, table := range r.sources {
		if len(parts) > 1 && table.isIn(parts[0].Name) && strings.EqualFold(table.name, parts[1].Name) {
			return table, parts[2:]
		}
	}
	return nil, nil
}

func (s *source) isIn(database string) bool {
	return s.database != "" && (strings.EqualFold(s.database, database) ||
		ast.IsDefaultDatabase(s.database) && ast.IsDefaultDatabase(database))
}

// clashesWith reports whether two sources cannot be told apart. Tables of different databases may have one name.
func (s *source) clashesWith(other *source) bool {
	return strings.EqualFold(s.name, other.name) && (s.database == "" || other.database == "" || s.isIn(other.database))
}

func (r *relation) hasNamesake(table *source) bool {
	return slices.ContainsFunc(r.sources, func(other *source) bool {
		return other != table && strings.EqualFold(other.name, table.name)
	})
}
