package sql

import (
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/pgsettings"
)

// set reads SET as Flink writes it, or as PostgreSQL does.
func (c *cursor) set() ast.Statement {
	if c.done() {
		return &ast.Set{}
	}
	option := &ast.Option{Pos: c.pos()}
	switch {
	case c.accept("TRANSACTION"):
		return c.transactionModes(option, pgsettings.ReadOnly, pgsettings.Isolation)
	case c.accept("SESSION CHARACTERISTICS AS TRANSACTION"):
		return c.transactionModes(option, pgsettings.DefaultReadOnly, pgsettings.DefaultIsolation)
	}
	set := &ast.Set{Option: option}
	if c.kindAt(c.at+1) != symbolToken {
		set.Local = c.is("LOCAL")
		c.accept("LOCAL", "SESSION")
	}
	option.Pos = c.pos()
	switch {
	case c.accept("TIME ZONE"):
		option.Key = pgsettings.TimeZone
	case c.accept("NAMES"):
		option.Key = pgsettings.ClientEncoding
	case c.isAt(c.at+1, "TO"):
		option.Key = c.settingText(c.at + 1)
		c.expect("TO")
	default:
		option.Key = c.settingText(c.find("="))
		c.expect("=")
	}
	if c.at+1 == c.limit && c.accept("DEFAULT", "LOCAL") {
		return &ast.Reset{Key: ast.Ident{Pos: option.Pos, Name: option.Key}}
	}
	option.ValuePos, option.Value = c.pos(), c.settingValue(option.Key)
	return set
}

// settingValue reads what follows a key. Some of PostgreSQL's parameters take a list.
func (c *cursor) settingValue(key string) string {
	if pgsettings.Find(key) == nil {
		return c.settingText(c.limit)
	}
	var values []string
	c.list(func() { values = append(values, c.settingText(c.find(","))) })
	return strings.Join(values, ", ")
}

// transactionModes reads them as the setting of one parameter. Every isolation level that is accepted
// has the same effect, so that one is set only if the access mode is not.
func (c *cursor) transactionModes(option *ast.Option, readOnlyKey, isolationKey string) *ast.Set {
	givesAccess := c.find("ONLY", "WRITE") < c.limit
	option.Key, option.Value = readOnlyKey, strconv.FormatBool(c.begin().ReadOnly)
	if !givesAccess {
		option.Key, option.Value = isolationKey, pgsettings.Find(isolationKey).Default
	}
	return &ast.Set{Option: option}
}

func (c *cursor) reset() *ast.Reset {
	switch pos := c.pos(); {
	case c.accept("ALL") || c.done():
		return &ast.Reset{}
	case c.accept("TIME ZONE"):
		return &ast.Reset{Key: ast.Ident{Pos: pos, Name: pgsettings.TimeZone}}
	default:
		return &ast.Reset{Key: ast.Ident{Pos: pos, Name: c.settingText(c.limit)}}
	}
}

// settingText reads a setting's key or value: quoted or, as in older Flink scripts, bare up to end.
func (c *cursor) settingText(end int) string {
	first := c.at
	switch {
	case c.kind() == stringToken || first == end:
		return c.stringValue()
	case c.kind() == quotedToken:
		return c.name().Name
	}
	c.at = end
	return c.since(first)
}

// shownParameter reads what follows SHOW if that is one of PostgreSQL's parameters, and otherwise returns nil.
func (c *cursor) shownParameter() *ast.ShowParameter {
	switch {
	case c.accept("ALL"):
		return &ast.ShowParameter{}
	case c.accept("TIME ZONE"):
		return &ast.ShowParameter{Name: pgsettings.TimeZone}
	case c.accept("TRANSACTION ISOLATION LEVEL"):
		return &ast.ShowParameter{Name: pgsettings.Isolation}
	case c.accept("SESSION AUTHORIZATION"):
		return &ast.ShowParameter{Name: pgsettings.User}
	}
	parameter := pgsettings.Find(strings.Trim(c.text(c.at), `"`))
	if parameter == nil {
		return nil
	}
	c.at++
	return &ast.ShowParameter{Name: parameter.Name}
}

func (c *cursor) deallocate() *ast.Deallocate {
	if c.accept("ALL") {
		return &ast.Deallocate{}
	}
	return &ast.Deallocate{Name: c.name()}
}
