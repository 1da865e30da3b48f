// Package pgsettings lists those of PostgreSQL's parameters that its clients set or ask for.
package pgsettings

import (
	"slices"
	"strings"
)

// The parameters that have an effect.
const (
	ClientEncoding    = "client_encoding"
	ClientMinMessages = "client_min_messages"
	DateStyle         = "DateStyle"
	DefaultIsolation  = "default_transaction_isolation"
	DefaultReadOnly   = "default_transaction_read_only"
	IdleInTransaction = "idle_in_transaction_session_timeout"
	Isolation         = "transaction_isolation"
	ReadOnly          = "transaction_read_only"
	StatementTimeout  = "statement_timeout"
	TimeZone          = "TimeZone"
	User              = "session_authorization"
)

// Parameter is a row of pg_settings.
type Parameter struct {
	Name, Default string
	// Reported is set if a client is told the value at login, and whenever it changes.
	Reported bool
	// Fixed is set if the default is the only value that can be had.
	Fixed bool
}

// All is in order of name.
var All = []Parameter{
	{Name: "application_name", Reported: true},
	{Name: "bytea_output", Default: "hex", Fixed: true},
	{Name: ClientEncoding, Default: "UTF8", Reported: true},
	{Name: ClientMinMessages, Default: "notice"},
	{Name: DateStyle, Default: "ISO, MDY", Reported: true},
	{Name: "default_table_access_method", Default: "heap", Fixed: true},
	{Name: DefaultIsolation, Default: "repeatable read"},
	{Name: DefaultReadOnly, Default: "off", Reported: true},
	{Name: "extra_float_digits", Default: "1"},
	{Name: IdleInTransaction, Default: "0"},
	{Name: "in_hot_standby", Default: "off", Reported: true, Fixed: true},
	{Name: "integer_datetimes", Default: "on", Reported: true, Fixed: true},
	{Name: "IntervalStyle", Default: "postgres", Reported: true, Fixed: true},
	{Name: "is_superuser", Default: "off", Reported: true, Fixed: true},
	{Name: "jit", Default: "off"},
	{Name: "lc_collate", Default: "C", Fixed: true},
	{Name: "lc_ctype", Default: "C", Fixed: true},
	{Name: "lc_messages", Default: "C"},
	{Name: "lock_timeout", Default: "0"},
	{Name: "max_connections", Default: "1000", Fixed: true},
	{Name: "max_identifier_length", Default: "63", Fixed: true},
	{Name: "max_index_keys", Default: "32", Fixed: true},
	{Name: "row_security", Default: "on"},
	{Name: "search_path", Default: `"$user", public`},
	{Name: "server_encoding", Default: "UTF8", Reported: true, Fixed: true},
	{Name: "server_version", Default: "15.0", Reported: true, Fixed: true},
	{Name: "server_version_num", Default: "150000", Fixed: true},
	{Name: User, Reported: true, Fixed: true},
	{Name: "standard_conforming_strings", Default: "on", Reported: true, Fixed: true},
	{Name: StatementTimeout, Default: "0"},
	{Name: "synchronous_commit", Default: "on"},
	{Name: TimeZone, Default: "UTC", Reported: true},
	{Name: Isolation, Default: "repeatable read"},
	{Name: ReadOnly, Default: "off"},
	{Name: "work_mem", Default: "4MB"},
}

// Find returns the parameter with a name in any case, or nil.
func Find(name string) *Parameter {
	at := slices.IndexFunc(All, func(p Parameter) bool { return strings.EqualFold(p.Name, name) })
	if at < 0 {
		return nil
	}
	return &All[at]
}

// FlipOffset goes between our GMT+8, which is east of Greenwich, and PostgreSQL's, which is west.
func FlipOffset(zone string) string {
	if !strings.HasPrefix(zone, "GMT") && !strings.HasPrefix(zone, "UTC") {
		return zone
	}
	return strings.NewReplacer("+", "-", "-", "+").Replace(zone)
}
