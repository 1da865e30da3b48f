package jdbc

import (
	"context"
	"encoding/hex"
	"errors"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/streamsql/streamsql/connector/internal/pgtext"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
)

// postgres is PostgreSQL's dialect. Values go both ways as text.
type postgres struct{}

func (postgres) connect(ctx context.Context, s server) (session, error) {
	security := url.Values{}
	if s.parameters.Has("ssl") && s.parameters.Get("ssl") != "false" {
		security.Set("sslmode", "verify-full")
	}
	for _, key := range []string{"sslmode", "sslrootcert", "sslcert", "sslkey", "sslpassword"} {
		if s.parameters.Has(key) {
			security.Set(key, s.parameters.Get(key))
		}
	}
	conn, err := pgtext.Connect(ctx, pgtext.Login{
		Address: s.address, Database: s.database, User: s.user, Password: s.password, Security: security,
		Timeout: planningPatience,
	}, searchPath(s.parameters))
	if errors.Is(err, pgtext.ErrInvalidLogin) {
		return nil, lasting(err)
	}
	return postgresSession{conn}, err
}

func searchPath(parameters url.Values) map[string]string {
	if schema := parameters.Get("currentSchema"); schema != "" {
		return map[string]string{"search_path": schema}
	}
	return nil
}

func (postgres) quote(name string) string { return pgtext.QuoteName(name) }

// placeholder leaves the type to the column, except that an integer must not be refused by a narrower one.
func (postgres) placeholder(number int, of types.Type) string {
	if of.IsInteger() {
		return "$" + strconv.Itoa(number) + "::int8"
	}
	return "$" + strconv.Itoa(number)
}

func (postgres) asText(quotedColumn string) string { return "concat(" + quotedColumn + ")" }

func (postgres) onConflict(quotedKey, quotedOthers []string) string {
	clause := " ON CONFLICT (" + strings.Join(quotedKey, ", ") + ") DO "
	if len(quotedOthers) == 0 {
		return clause + "NOTHING"
	}
	return clause + "UPDATE SET (" + strings.Join(quotedOthers, ", ") +
		") = ROW(EXCLUDED." + strings.Join(quotedOthers, ", EXCLUDED.") + ")"
}

func (d postgres) primaryKey(ctx context.Context, s session, quotedTable string) (key []string, err error) {
	query := newStatement(d, `
		SELECT attname FROM pg_index, unnest(indkey) WITH ORDINALITY k(attnum, n), pg_attribute a
		WHERE indisprimary AND attrelid = indrelid AND a.attnum = k.attnum AND n <= indnkeyatts AND indrelid = `)
	query.bindValue(types.String, types.Value{Bytes: quotedTable})
	query.add("::regclass ORDER BY n")
	err = s.query(ctx, query, func(row [][]byte) error {
		key = append(key, string(row[0]))
		return nil
	})
	return key, err
}

func (postgres) bytesType() string { return "bytea" }

type postgresSession struct{ conn *pgconn.PgConn }

var textFamilies = map[uint32]textFamily{
	pgtype.TextOID: plainText, pgtype.VarcharOID: plainText, pgtype.BPCharOID: plainText, pgtype.UUIDOID: uuid,
}

func (s postgresSession) describe(ctx context.Context, query string) (columns []column, err error) {
	described, err := s.conn.Prepare(ctx, "", query, nil)
	if err != nil {
		return nil, err
	}
	known := pgtype.NewMap()
	for _, field := range described.Fields {
		of := pgtext.Type{OID: field.DataTypeOID, Modifier: field.TypeModifier}
		builtIn, isBuiltIn := known.TypeForOID(of.OID)
		if isBuiltIn {
			if array, ok := builtIn.Codec.(*pgtype.ArrayCodec); ok {
				of.OID, of.Dimensions = array.ElementType.OID, 1
			}
		}
		columns = append(columns, column{
			name: field.Name, nearest: of.Nearest(), family: textFamilies[field.DataTypeOID],
			holdsArrays: of.Dimensions > 0 || !isBuiltIn,
			newParser: func(declared types.Type, zone *time.Location) text.Parser {
				return pgtext.NewParser(of, declared, zone)
			},
		})
	}
	return columns, nil
}

func (s postgresSession) query(ctx context.Context, query *statement, visit func([][]byte) error) error {
	parameters := make([][]byte, len(query.args))
	spelled := []byte{}
	for i, arg := range query.args {
		if !arg.values.IsNull(arg.row) {
			start := len(spelled)
			spelled = appendPostgresValue(spelled, arg)
			parameters[i] = spelled[start:]
		}
	}
	result := s.conn.ExecParams(ctx, query.sql.String(), parameters, nil, nil, nil)
	for result.NextRow() {
		if err := visit(result.Values()); err != nil {
			return err // the session is closed, which ends the query
		}
	}
	_, err := result.Close()
	return err
}

func (s postgresSession) exec(ctx context.Context, command *statement) error {
	return s.query(ctx, command, func([][]byte) error { return nil })
}

func (s postgresSession) close() { pgtext.Close(s.conn) }

// appendPostgresValue spells a value that is not NULL. An instant is spelled in UTC, which is the session's zone.
func appendPostgresValue(dst []byte, arg argument) []byte {
	switch arg.of.Kind {
	case types.KindBytes:
		return hex.AppendEncode(append(dst, `\x`...), arg.values.Bytes(arg.row))
	case types.KindArray:
		return appendPostgresArray(dst, arg)
	default:
		return text.Append(dst, arg.of, arg.values, arg.row, time.UTC)
	}
}

var elementEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

func appendPostgresArray(dst []byte, array argument) []byte {
	dst = append(dst, '{')
	from, to := array.values.Entries(array.row)
	for row := from; row < to; row++ {
		if row > from {
			dst = append(dst, ',')
		}
		switch element := (argument{array.of.Element(), array.values.Fields[0], row}); {
		case element.values.IsNull(row):
			dst = append(dst, "NULL"...)
		case element.of.Kind == types.KindArray:
			dst = appendPostgresArray(dst, element)
		default:
			dst = append(dst, `"`+elementEscaper.Replace(string(appendPostgresValue(nil, element)))+`"`...)
		}
	}
	return append(dst, '}')
}
