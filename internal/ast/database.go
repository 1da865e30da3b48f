package ast

import (
	"cmp"
	"strings"
)

// The names of the one catalog, and of the database that it always has.
const (
	DefaultCatalog  = "default_catalog"
	DefaultDatabase = "default_database"
)

// IsDefaultDatabase reports whether a name means the default database, which PostgreSQL's clients call public.
func IsDefaultDatabase(name string) bool {
	return name == "" || strings.EqualFold(name, DefaultDatabase) || strings.EqualFold(name, "public")
}

// In returns the full name that an object's name has while a database is current: t in the default
// database, and sales.t in another. Catalogs, plans and messages know an object by its full name.
func (i Ident) In(current string) string {
	database := cmp.Or(i.Database, current)
	if IsDefaultDatabase(database) {
		return i.Name
	}
	return database + "." + i.Name
}

// CreateDatabase is CREATE DATABASE or CREATE SCHEMA. Its comment and options are kept only in its text.
type CreateDatabase struct {
	Source
	Name        Ident
	IfNotExists bool
}

// Use makes a database the session's current one.
type Use struct {
	Source
	Database Ident
	Modules  bool // USE MODULES core, which has no Database and changes nothing
}

// CoreModule is Flink's name for the built-in functions, and the only module.
const CoreModule = "core"

// ShowCurrent is SHOW CURRENT DATABASE or SHOW CURRENT CATALOG.
type ShowCurrent struct {
	Source
	Kind ObjectKind
}
