package server

import (
	"context"
	"fmt"
	"maps"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/pgtypes"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/server/internal/pgvalue"
)

// extendedHandlers has the messages of the extended protocol by their types. With an error, each returns the text
// that it may point into.
var extendedHandlers = [256]func(*connection) (source string, err error){
	'P': (*connection).parse, 'B': (*connection).bind, 'D': (*connection).describe,
	'E': (*connection).execute, 'C': (*connection).close,
}

// mostNamed is the limit on a connection's prepared statements, and on its portals.
const mostNamed = 10_000

func (c *connection) parse() (source string, err error) {
	var message pgproto3.Parse
	if err := c.decode(&message); err != nil {
		return "", err
	}
	switch {
	case message.Name == "":
		delete(c.statements, "")
	case c.statements[message.Name] != nil:
		return "", diag.DuplicateStatement.Errorf(0, "prepared statement %q already exists", message.Name)
	case len(c.statements) >= mostNamed:
		return "", diag.LimitExceeded.Errorf(0, "a connection may have %d prepared statements", mostNamed).
			WithHint("DEALLOCATE those that it no longer needs")
	}
	s, err := c.prepare(message.Query, message.ParameterOIDs)
	if err != nil {
		return message.Query, err
	}
	c.statements[message.Name] = s
	c.send(&pgproto3.ParseComplete{})
	return "", nil
}

func (c *connection) prepare(source string, oids []uint32) (*statement, error) {
	declared := make([]types.Type, len(oids))
	for i, oid := range oids {
		switch known, isArray := pgtypes.Find(pgtypes.OID(oid)); {
		case oid == 0:
		case known == nil:
			return nil, diag.NotSupported.Errorf(0, "parameter $%d has the type %d, which is not supported", i+1, oid)
		case isArray && known.Ours.Kind == types.KindNull:
			declared[i] = types.Array(types.String)
		case isArray:
			declared[i] = types.Array(known.Ours)
		default:
			declared[i] = known.Ours
		}
	}
	s := &statement{source: source}
	err := c.interruptibly(func(ctx context.Context) (err error) {
		s.prepared, err = c.session.Prepare(ctx, source, declared)
		return err
	})
	if err != nil {
		return nil, err
	}
	s.node, s.header = s.prepared.Statement, s.prepared.Header
	if show, ok := s.node.(*ast.ShowParameter); ok {
		s.header = new(headerOfShow(show))
	}
	for i, t := range s.prepared.Params {
		s.parameters = append(s.parameters, pgvalue.Parameter{Type: t})
		if i < len(oids) && pgtypes.OID(oids[i]) != pgtypes.Unknown {
			s.parameters[i].Declared = pgtypes.OID(oids[i])
		}
	}
	return s, nil
}

func (c *connection) statementNamed(name string) (*statement, error) {
	s := c.statements[name]
	if s == nil {
		return nil, diag.InvalidStatementName.Errorf(0, "prepared statement %q does not exist", name)
	}
	return s, nil
}

// deallocate drops a prepared statement, or all that have a name.
func (c *connection) deallocate(name ast.Ident) error {
	if name.Name == "" {
		maps.DeleteFunc(c.statements, func(name string, _ *statement) bool { return name != "" })
		return nil
	}
	if c.statements[name.Name] == nil {
		name.Name = strings.ToLower(name.Name)
	}
	_, err := c.statementNamed(name.Name)
	delete(c.statements, name.Name)
	return err
}

func (c *connection) bind() (source string, err error) {
	var message pgproto3.Bind
	if err := c.decode(&message); err != nil {
		return "", err
	}
	s, err := c.statementNamed(message.PreparedStatement)
	if err != nil {
		return "", err
	}
	switch name := message.DestinationPortal; {
	case name == "":
		c.closePortal(name)
	case c.portals[name] != nil:
		return "", diag.DuplicateCursor.Errorf(0, "portal %q already exists", name)
	case len(c.portals) >= mostNamed:
		return "", diag.LimitExceeded.Errorf(0, "a connection may have %d open portals", mostNamed)
	}
	p := &portal{statement: s, out: result{c: c, described: true, header: s.header, formats: message.ResultFormatCodes}}
	if s.header != nil {
		err = p.out.formats.check(len(fieldsOf(*s.header)), "columns")
	}
	if err == nil {
		p.args, err = c.readArguments(s, message.Parameters, message.ParameterFormatCodes)
	}
	if err != nil {
		return "", err
	}
	c.portals[message.DestinationPortal] = p
	c.send(&pgproto3.BindComplete{})
	return "", nil
}

func (c *connection) readArguments(s *statement, values [][]byte, codes formats) ([]expr.Argument, error) {
	if len(values) != len(s.parameters) {
		return nil, diag.ProtocolViolation.Errorf(0, "the statement has %d parameters, and has been given %d",
			len(s.parameters), len(values))
	}
	if err := codes.check(len(values), "parameters"); err != nil {
		return nil, err
	}
	args, zone := make([]expr.Argument, len(values)), c.session.Settings().TimeZone
	for i, value := range values {
		literal, err := s.parameters[i].Read(value, codes.of(i), zone)
		if err != nil {
			return nil, fmt.Errorf("parameter $%d: %w", i+1, err)
		}
		// Each place of a parameter gets a literal of its own, as the planner tells expressions apart by address.
		args[i] = func(types.Type) (*expr.Literal, error) { return new(*literal), nil }
	}
	return args, nil
}

func (c *connection) describe() (source string, err error) {
	var message pgproto3.Describe
	if err := c.decode(&message); err != nil {
		return "", err
	}
	switch message.ObjectType {
	case 'S':
		return "", c.describeStatement(message.Name)
	case 'P':
		return "", c.describePortal(message.Name)
	default:
		return "", diag.ProtocolViolation.Errorf(0, "only a statement or a portal can be described")
	}
}

func (c *connection) describeStatement(name string) error {
	s, err := c.statementNamed(name)
	if err != nil {
		return err
	}
	description := &pgproto3.ParameterDescription{}
	for _, parameter := range s.parameters {
		description.ParameterOIDs = append(description.ParameterOIDs, uint32(parameter.OID()))
	}
	c.send(description)
	c.describeRows(s.header, nil)
	return nil
}

// describePortal also describes a cursor, which is a portal to PostgreSQL.
func (c *connection) describePortal(name string) error {
	p, err := c.portalNamed(name)
	if err == nil {
		c.describeRows(p.header, p.out.formats)
		return nil
	}
	fetch, notCursor := c.prepare("FETCH ALL FROM "+types.QuoteName(name), nil)
	if notCursor != nil {
		return err
	}
	c.describeRows(fetch.header, nil)
	return nil
}

// The column op of a changelog is described with one of these as its number in a table, and with no table. Our
// own shell goes by that, and other clients ignore it.
const (
	FiniteChangelog  = 1
	EndlessChangelog = 2
)

func (c *connection) describeRows(header *engine.Header, codes formats) {
	if header == nil {
		c.send(&pgproto3.NoData{})
		return
	}
	description := &pgproto3.RowDescription{}
	for i, field := range fieldsOf(*header) {
		description.Fields = append(description.Fields, pgproto3.FieldDescription{
			Name: []byte(asCString(field.Name)), DataTypeOID: uint32(pgtypes.Of(field.Type)),
			DataTypeSize: pgtypes.Size(field.Type), TypeModifier: pgtypes.Modifier(field.Type),
			Format: int16(codes.of(i)),
		})
	}
	for i, origin := range header.Origins {
		field := &description.Fields[len(description.Fields)-len(header.Origins)+i]
		field.TableOID, field.TableAttributeNumber = uint32(origin.Table), origin.Column
	}
	if header.Changelog {
		description.Fields[0].TableAttributeNumber = FiniteChangelog
		if header.Endless {
			description.Fields[0].TableAttributeNumber = EndlessChangelog
		}
	}
	c.send(description)
}

func (c *connection) close() (source string, err error) {
	var message pgproto3.Close
	if err := c.decode(&message); err != nil {
		return "", err
	}
	switch message.ObjectType {
	case 'S':
		delete(c.statements, message.Name)
	case 'P':
		c.closePortal(message.Name)
	default:
		return "", diag.ProtocolViolation.Errorf(0, "only a statement or a portal can be closed")
	}
	c.send(&pgproto3.CloseComplete{})
	return "", nil
}
