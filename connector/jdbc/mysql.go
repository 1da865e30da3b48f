package jdbc

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"strings"
	"time"

	mysqldriver "github.com/go-sql-driver/mysql"

	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// mysql is the dialect of MySQL and MariaDB.
type mysql struct{}

// tlsModes has the driver's word for each of the URL's sslMode, of both vendors.
var tlsModes = map[string]string{
	"": "preferred", "preferred": "preferred", "disabled": "false", "disable": "false",
	"required": "skip-verify", "trust": "skip-verify",
	"verify_ca": "true", "verify-ca": "true", "verify_identity": "true", "verify-full": "true",
}

func (mysql) connect(ctx context.Context, s server) (session, error) {
	mode := strings.ToLower(s.parameters.Get("sslMode"))
	switch {
	case mode != "":
	case s.parameters.Get("verifyServerCertificate") == "true":
		mode = "verify_identity"
	case s.parameters.Get("requireSSL") == "true", s.parameters.Get("useSSL") == "true":
		mode = "required"
	case s.parameters.Get("useSSL") == "false":
		mode = "disabled"
	}
	config := mysqldriver.NewConfig()
	config.Net, config.Addr, config.DBName, config.User, config.Passwd = "tcp", s.address, s.database, s.user,
		s.password
	config.TLSConfig, config.Timeout, config.Logger = tlsModes[mode], planningPatience, &mysqldriver.NopLogger{}
	// A value that does not fit its column must be an error, and not be cut short.
	config.Params = map[string]string{"time_zone": "'+00:00'", "sql_mode": "CONCAT(@@sql_mode, ',STRICT_ALL_TABLES')"}
	opener, err := mysqldriver.NewConnector(config)
	if err != nil || config.TLSConfig == "" {
		return nil, lasting(errors.Join(errors.New("the parameters of 'url' are not valid"), err))
	}
	pool := sql.OpenDB(opener)
	conn, err := pool.Conn(ctx)
	if err != nil {
		return nil, errors.Join(err, pool.Close())
	}
	return mysqlSession{pool, conn}, nil
}

func (mysql) quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

// placeholder casts a decimal, which is sent as text and would otherwise be compared as a float.
func (mysql) placeholder(_ int, of types.Type) string {
	const greatestScale = 30
	if of.Kind == types.KindDecimal {
		return fmt.Sprintf("CAST(? AS DECIMAL(65, %d))", min(of.Scale, greatestScale))
	}
	return "?"
}

func (mysql) asText(quotedColumn string) string { return "CAST(" + quotedColumn + " AS CHAR)" }

func (mysql) onConflict(quotedKey, quotedOthers []string) string {
	assignments := []string{quotedKey[0] + " = VALUES(" + quotedKey[0] + ")"}
	for _, name := range quotedOthers {
		assignments = append(assignments, name+" = VALUES("+name+")")
	}
	return " ON DUPLICATE KEY UPDATE " + strings.Join(assignments, ", ")
}

func (d mysql) primaryKey(ctx context.Context, s session, quotedTable string) (key []string, err error) {
	const columnName = 4
	query := newStatement(d, "SHOW KEYS FROM ", quotedTable, " WHERE Key_name = 'PRIMARY'")
	err = s.query(ctx, query, func(row [][]byte) error {
		key = append(key, string(row[columnName]))
		return nil
	})
	return key, err
}

func (mysql) bytesType() string { return "longblob" }

type mysqlSession struct {
	pool *sql.DB
	conn *sql.Conn
}

var mysqlTypes = map[string]types.Type{
	"TINYINT": types.TinyInt, "UNSIGNED TINYINT": types.SmallInt, "SMALLINT": types.SmallInt, "YEAR": types.SmallInt,
	"UNSIGNED SMALLINT": types.Int, "MEDIUMINT": types.Int, "UNSIGNED MEDIUMINT": types.Int, "INT": types.Int,
	"UNSIGNED INT": types.BigInt, "BIGINT": types.BigInt, "UNSIGNED BIGINT": types.Decimal(20, 0),
	"FLOAT": types.Float, "DOUBLE": types.Double, "DATE": types.Date,
	"BIT": types.Bytes, "BINARY": types.Bytes, "VARBINARY": types.Bytes, "TINYBLOB": types.Bytes, "BLOB": types.Bytes,
	"MEDIUMBLOB": types.Bytes, "LONGBLOB": types.Bytes,
}

func nearestToMySQL(of *sql.ColumnType) types.Type {
	precision, scale, _ := of.DecimalSize()
	digits := int(min(precision, types.MaxTimePrecision))
	switch name := of.DatabaseTypeName(); {
	case name == "DECIMAL" && precision <= types.MaxDecimalPrecision:
		// The driver reports one digit too few for an unsigned column.
		return types.Decimal(int(min(precision+1, types.MaxDecimalPrecision)), int(scale))
	case name == "TIME":
		return types.Time(digits)
	case name == "DATETIME":
		return types.Timestamp(digits)
	case name == "TIMESTAMP":
		return types.TimestampLTZ(digits)
	case mysqlTypes[name].Kind != types.KindNull:
		return mysqlTypes[name]
	default:
		return types.String
	}
}

func (s mysqlSession) describe(ctx context.Context, query string) (columns []column, err error) {
	rows, err := s.conn.QueryContext(ctx, query)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	described, err := rows.ColumnTypes()
	for _, of := range described {
		name := of.DatabaseTypeName()
		c := column{name: of.Name(), nearest: nearestToMySQL(of), newParser: text.NewParser}
		switch {
		case strings.HasSuffix(name, "CHAR"), strings.HasSuffix(name, "TEXT"):
			c.family = plainText
		case name == "BIT":
			c.newParser = newBitParser
		case name == "TIMESTAMP":
			c.newParser = func(declared types.Type, _ *time.Location) text.Parser {
				return text.NewParser(declared, nil)
			}
		}
		columns = append(columns, c)
	}
	return columns, errors.Join(err, rows.Err())
}

// newBitParser reads a BIT, which comes as its bytes, as a number or a BOOLEAN if it is declared as one.
func newBitParser(declared types.Type, zone *time.Location) text.Parser {
	parse := text.NewParser(declared, zone)
	if declared.Storage() == types.StoreBytes {
		return parse
	}
	return func(v *vector.Vector, bits []byte) bool {
		var number uint64
		for _, eight := range bits {
			number = number<<8 | uint64(eight)
		}
		return parse(v, fmt.Append(nil, number))
	}
}

func (s mysqlSession) query(ctx context.Context, query *statement, visit func([][]byte) error) error {
	// A prepared statement gives a FLOAT in full, where a plain one gives six digits.
	prepared, err := s.conn.PrepareContext(ctx, query.sql.String())
	if err != nil {
		return err
	}
	defer prepared.Close()
	// Closing rows that have not been cancelled would read them to their end.
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	rows, err := prepared.QueryContext(ctx, mysqlArguments(query)...)
	if err != nil {
		return err
	}
	defer rows.Close()
	names, err := rows.Columns()
	row, targets := make([][]byte, len(names)), make([]any, len(names))
	for i := range targets {
		targets[i] = (*sql.RawBytes)(&row[i])
	}
	for err == nil && rows.Next() {
		err = rows.Scan(targets...)
		if err == nil {
			err = visit(row)
		}
	}
	if err != nil {
		cancel()
		return err
	}
	return rows.Err()
}

func (s mysqlSession) exec(ctx context.Context, command *statement) error {
	_, err := s.conn.ExecContext(ctx, command.sql.String(), mysqlArguments(command)...)
	return err
}

func (s mysqlSession) close() {
	_, _ = s.conn.Close(), s.pool.Close() // what has not been committed is meant to be lost
}

func mysqlArguments(s *statement) []any {
	values := make([]any, len(s.args))
	for i, arg := range s.args {
		switch {
		case arg.values.IsNull(arg.row):
		case arg.of.IsInteger(), arg.of.Kind == types.KindBoolean:
			values[i] = arg.values.Ints[arg.row]
		case arg.of.Storage() == types.StoreFloat:
			values[i] = arg.values.Floats[arg.row]
		case arg.of.Kind == types.KindBytes:
			values[i] = append([]byte{}, arg.values.Bytes(arg.row)...)
		default:
			values[i] = string(text.Append(nil, arg.of, arg.values, arg.row, time.UTC))
		}
	}
	return values
}
