package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/pgsettings"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/server/internal/pgvalue"
)

// zoneKey is the engine's setting that PostgreSQL's TimeZone stands for.
const zoneKey = "table.local-time-zone"

const on, off = "on", "off"

// parameters has a connection's values of PostgreSQL's parameters. Each map is by their proper names.
type parameters struct {
	// values has those that have been set, and initial those that the connection began with.
	values, initial map[string]string
	// outer has what to go back to at the end of the transaction, for those set by SET LOCAL.
	outer map[*pgsettings.Parameter]string
	// reported has what the client was last told. It is out of date if changed is set, or if zone is.
	reported map[string]string
	changed  bool
	zone     *time.Location

	statementTimeout, idleTimeout time.Duration
}

// startParameters applies those of the startup message. Its options may give ours as well, as in -c key=value.
func (c *connection) startParameters() error {
	c.parameters = parameters{
		values: map[string]string{pgsettings.User: c.startup["user"]}, outer: map[*pgsettings.Parameter]string{},
		reported: c.parameters.reported, changed: true,
	}
	given := parseOptions(c.startup["options"])
	for _, name := range slices.Sorted(maps.Keys(c.startup)) {
		if name != "user" && name != "database" && name != "options" {
			given = append(given, ast.Option{Key: name, Value: c.startup[name]})
		}
	}
	for _, option := range given {
		var err error
		if parameter := pgsettings.Find(option.Key); parameter != nil {
			err = c.setParameter(parameter, option.Value)
		} else {
			err = c.session.Set(option.Key, option.Value)
		}
		if err != nil {
			return err
		}
	}
	c.parameters.values[pgsettings.TimeZone] = c.parameter(pgsettings.TimeZone)
	c.parameters.initial = maps.Clone(c.parameters.values)
	return nil
}

// parseOptions reads -c key=value and --key=value, in which a backslash keeps a space.
func parseOptions(options string) (given []ast.Option) {
	const keptSpace = "\x00"
	for word := range strings.FieldsSeq(strings.ReplaceAll(options, `\ `, keptSpace)) {
		word = strings.TrimPrefix(strings.TrimPrefix(word, "--"), "-c")
		if word != "" {
			key, value, _ := strings.Cut(strings.ReplaceAll(word, keptSpace, " "), "=")
			given = append(given, ast.Option{Key: key, Value: value})
		}
	}
	return given
}

// parameter returns the value of the one with a proper name.
func (c *connection) parameter(name string) string {
	value, isSet := c.parameters.values[name]
	switch {
	case name == pgsettings.TimeZone:
		return pgsettings.FlipOffset(c.session.Settings().TimeZone.String())
	case name == pgsettings.ReadOnly && value == "":
		return cmp.Or(c.parameters.values[pgsettings.DefaultReadOnly], off)
	case isSet:
		return value
	default:
		return pgsettings.Find(name).Default
	}
}

func (c *connection) set(node *ast.Set) (err error) {
	parameter := pgsettings.Find(node.Option.Key)
	if node.Local || parameter.Name == pgsettings.ReadOnly {
		err = c.setLocally(parameter, node.Option.Value)
	} else {
		delete(c.parameters.outer, parameter)
		err = c.setParameter(parameter, node.Option.Value)
	}
	if placed, ok := errors.AsType[*diag.Error](err); ok {
		placed.Pos = node.Option.ValuePos
	}
	return err
}

// setConfig is the function set_config.
func (c *connection) setConfig(name, value string, local bool) error {
	return c.set(&ast.Set{Option: &ast.Option{Key: name, Value: value}, Local: local})
}

// setLocally sets a parameter until the end of the transaction.
func (c *connection) setLocally(parameter *pgsettings.Parameter, value string) error {
	if _, isLocal := c.parameters.outer[parameter]; !isLocal {
		c.parameters.outer[parameter] = c.parameter(parameter.Name)
	}
	return c.setParameter(parameter, value)
}

func (c *connection) endLocalParameters() {
	for parameter, value := range c.parameters.outer {
		_ = c.setParameter(parameter, value) // it has had that value
	}
	clear(c.parameters.outer)
	delete(c.parameters.values, pgsettings.ReadOnly)
}

// reset gives one parameter, or all of them and the engine's settings, the value that the connection began with.
func (c *connection) reset(ctx context.Context, node *ast.Reset) error {
	if node.Key.Name == "" {
		return cmp.Or(c.session.RunParsed(ctx, node, nil).Err, c.startParameters())
	}
	parameter := pgsettings.Find(node.Key.Name)
	delete(c.parameters.outer, parameter)
	return c.setParameter(parameter, cmp.Or(c.parameters.initial[parameter.Name], parameter.Default))
}

func (c *connection) setParameter(parameter *pgsettings.Parameter, value string) (err error) {
	switch p := &c.parameters; parameter.Name {
	case pgsettings.TimeZone:
		err = c.setZone(value)
	case pgsettings.StatementTimeout:
		value, err = setTimeout(&p.statementTimeout, value)
	case pgsettings.IdleInTransaction:
		value, err = setTimeout(&p.idleTimeout, value)
	default:
		value, err = canonical(parameter, value, c.parameter(parameter.Name))
	}
	if err != nil {
		return diag.InvalidParameter.Errorf(0, "%s: %v", parameter.Name, err)
	}
	c.parameters.values[parameter.Name], c.parameters.changed = value, true
	return nil
}

// setZone takes a name, or a number of hours east of Greenwich.
func (c *connection) setZone(zone string) error {
	if hours, err := strconv.Atoi(zone); err == nil {
		return c.session.Set(zoneKey, fmt.Sprintf("GMT%+03d:00", hours))
	}
	if strings.EqualFold(zone, "UTC") {
		zone = "UTC"
	}
	return c.session.Set(zoneKey, pgsettings.FlipOffset(zone))
}

func setTimeout(timeout *time.Duration, value string) (shown string, err error) {
	parsed, err := settings.ParseDuration(value)
	if err != nil {
		return "", err
	}
	*timeout = parsed
	if parsed == 0 {
		return "0", nil
	}
	return strings.ReplaceAll(settings.FormatDuration(parsed), " ", ""), nil
}

// canonical checks the new value of a parameter that is only kept, and spells it as PostgreSQL would.
func canonical(parameter *pgsettings.Parameter, value, current string) (string, error) {
	lower := strings.ToLower(value)
	truth, isBool := pgvalue.ParseBool([]byte(value))
	if parameter.Default == on || parameter.Default == off {
		value = map[bool]string{true: on, false: off}[truth]
	}
	switch name := parameter.Name; {
	case (name == pgsettings.ReadOnly || name == pgsettings.DefaultReadOnly) && !isBool:
		return "", errors.New("expected on or off")
	case parameter.Fixed && !strings.EqualFold(value, current):
		return "", fmt.Errorf("it can only be %s", current)
	case name == pgsettings.ClientEncoding && !pgvalue.IsUTF8(value) && lower != "sql_ascii":
		return "", errors.New("the only encoding is UTF8")
	case name == pgsettings.DateStyle && (strings.Contains(lower, "sql") || strings.Contains(lower, "german") ||
		strings.Contains(lower, "postgres")):
		return "", errors.New("the only style is ISO")
	case name == pgsettings.Isolation || name == pgsettings.DefaultIsolation:
		if !slices.Contains([]string{"repeatable read", "read committed", "read uncommitted"}, lower) {
			return "", errors.New("the strictest level is repeatable read")
		}
		return current, nil
	case parameter.Fixed || name == pgsettings.ClientEncoding || name == pgsettings.DateStyle:
		return current, nil
	case name == pgsettings.ClientMinMessages:
		return lower, nil
	default:
		return asCString(value), nil
	}
}

// reportParameters tells the client of those whose values it has not heard.
func (c *connection) reportParameters() {
	p, zone := &c.parameters, c.session.Settings().TimeZone
	if !p.changed && zone == p.zone {
		return
	}
	if p.reported == nil {
		p.reported = map[string]string{}
	}
	p.changed, p.zone = false, zone
	for _, parameter := range pgsettings.All {
		value := c.parameter(parameter.Name)
		if last, told := p.reported[parameter.Name]; parameter.Reported && (!told || last != value) {
			p.reported[parameter.Name] = value
			c.send(&pgproto3.ParameterStatus{Name: parameter.Name, Value: value})
		}
	}
}

func headerOfShow(node *ast.ShowParameter) engine.Header {
	if node.Name != "" {
		return engine.Header{Fields: []types.Field{{Name: node.Name, Type: types.String}}}
	}
	return engine.Header{Fields: []types.Field{
		{Name: "name", Type: types.String}, {Name: "setting", Type: types.String},
	}}
}

func (c *connection) show(node *ast.ShowParameter, out engine.Output) error {
	header := headerOfShow(node)
	rows := vector.NewBatch(types.Of(header.Fields), 1)
	for _, parameter := range pgsettings.All {
		row := []types.Value{{Bytes: parameter.Name}, {Bytes: c.parameter(parameter.Name)}}
		switch node.Name {
		case "":
			rows.AppendValues(vector.Insert, row)
		case parameter.Name:
			rows.AppendValues(vector.Insert, row[1:])
		}
	}
	if err := out.Begin(header); err != nil {
		return err
	}
	return out.Write(rows)
}
