package server

import (
	"bytes"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgtype"
)

// samples has values of each type, as PostgreSQL prints them.
var samples = map[string][]string{
	"BOOLEAN": {"t", "f"}, "TINYINT": {"-128"}, "SMALLINT": {"32767"}, "INT": {"-2147483648"},
	"BIGINT": {"9223372036854775807"}, "FLOAT": {"0.1", "1e+06", "NaN"},
	"DOUBLE":          {"1", "1e+15", "123456789.125", "1e-05", "-Infinity"},
	"DECIMAL(10, 2)":  {"0.00", "-0.05", "10000.00", "12345678.90"},
	"DECIMAL(38, 0)":  {"99999999999999999999999999999999999999", "-100000000"},
	"DECIMAL(38, 38)": {"0.00000000000000000000000000000000000001"},
	"STRING":          {"", "é,\"\t\\N\r\n", `\.`}, "BYTES": {`\x`, `\x00ff5c`},
	"DATE": {"1969-12-31", "9999-12-31"}, "TIME(6)": {"00:00:00", "23:59:59.999999"},
	"TIMESTAMP(3)":         {"1900-01-01 00:00:10", "2024-02-29 12:00:00.12"},
	"TIMESTAMP_LTZ(6)":     {"2024-02-29 12:00:00.000001+00"},
	"ARRAY<INT>":           {"{}", "{1,NULL,-3}"},
	"ARRAY<STRING>":        {`{"",a,"a b","NULL",NULL,"\"\\{,}"}`},
	"ARRAY<DECIMAL(5, 1)>": {"{1.5,NULL}"},
	"ARRAY<TIMESTAMP(3)>":  {`{"2024-02-29 12:00:00.12"}`},
	"ARRAY<BYTES>":         {`{"\\x01"}`},
	"ARRAY<ARRAY<INT>>":    {"[[1],[],[2,null]]"},
	"MAP<STRING, INT>":     {`{"a":1,"b":null}`},
	"ROW<a INT, s STRING>": {`{"a":1,"s":"x"}`},
}

// Each value goes in as text and comes out as text. Its binary form is checked by pgx's codecs, and goes in again.
// Then the table goes out and in through each format of COPY.
func TestEveryTypeGoesBothWays(t *testing.T) {
	c := startServer(t, Config{}).connect()
	conn, codecs := c.PgConn(), pgtype.NewMap()
	read := func(query string, argument []byte, in, out int16) *pgconn.Result {
		result := conn.ExecParams(c.ctx, query, [][]byte{argument}, nil, []int16{in}, []int16{out}).Read()
		must(t, result.Err)
		return result
	}
	for name, values := range samples {
		c.run(fmt.Sprintf("CREATE TABLE t (id INT, v %s); INSERT INTO t VALUES (-1, NULL)", name))
		for id, value := range values {
			read(fmt.Sprintf("INSERT INTO t VALUES (%d, $1)", id), []byte(value), 0, 0)
			result := read("SELECT v FROM t WHERE id = $1", fmt.Append(nil, id), 0, 1)
			binary, oid := result.Rows[0][0], result.FieldDescriptions[0].DataTypeOID
			var fromText, fromBinary any
			must(t, codecs.Scan(oid, 0, []byte(value), &fromText))
			must(t, codecs.Scan(oid, 1, binary, &fromBinary))
			if spell(fromText) != spell(fromBinary) {
				t.Errorf("%s: %s is %s in binary", name, spell(fromText), spell(fromBinary))
			}
			read(fmt.Sprintf("UPDATE t SET v = $1 WHERE id = %d", id), binary, 1, 0)
		}
		for _, format := range []string{"text", "csv", "binary"} {
			c.expect("SELECT v FROM t ORDER BY id", "NULL; "+strings.Join(values, "; "))
			var copied bytes.Buffer
			_, err := conn.CopyTo(c.ctx, &copied, "COPY t TO STDOUT (FORMAT "+format+")")
			must(t, err)
			c.run("DELETE FROM t")
			_, err = conn.CopyFrom(c.ctx, &copied, "COPY t FROM STDIN (FORMAT "+format+")")
			must(t, err)
		}
		c.expect("SELECT v FROM t ORDER BY id; DROP TABLE t", "NULL; "+strings.Join(values, "; ")+"; DROP TABLE")
	}
}

// spell shows a value of pgx's by what it means.
func spell(value any) string {
	switch value := value.(type) {
	case pgtype.Numeric:
		spelled, _ := value.Value()
		if !strings.Contains(fmt.Sprint(spelled), ".") {
			return fmt.Sprint(spelled)
		}
		return strings.TrimSuffix(strings.TrimRight(fmt.Sprint(spelled), "0"), ".")
	case time.Time:
		return value.UTC().String()
	case []any:
		var elements []string
		for _, element := range value {
			elements = append(elements, spell(element))
		}
		return fmt.Sprintf("%q", elements)
	default:
		return fmt.Sprint(value)
	}
}

func TestArgumentsAreNotRounded(t *testing.T) {
	c := startServer(t, Config{}).connect()
	c.run(`CREATE TABLE t (d DECIMAL(5, 2), ts TIMESTAMP(0), day DATE);
		INSERT INTO t VALUES (1.01, TIMESTAMP '2024-01-01 00:00:00', DATE '2024-01-01')`)
	for _, check := range []struct {
		query, argument string
		oid             uint32
		want            string
	}{
		{"SELECT d > $1 FROM t", "1.005", 0, "t"},
		{"SELECT d < $1 FROM t", "1e9", 0, "t"},
		{"SELECT $1", "0.123456789", pgtype.NumericOID, "0.123456789"},
		{"SELECT $1", "{0.123456789,1}", pgtype.NumericArrayOID, "{0.123456789,1.000000000}"},
		{"SELECT ts < $1 FROM t", "2024-01-01 00:00:00.5", 0, "t"},
		{"SELECT ts = $1 FROM t", "2024-01-01T00:00:00.000+02:00", 0, "t"},
		{"SELECT day = $1 FROM t", "2024-01-01 +02", 0, "t"},
		{"SELECT $1", "-1 days +02:03:04.5", pgtype.IntervalOID, "-21:56:55.5"},
		{"SELECT $1", "0 years 0 mons 2 days 1.5 hours", pgtype.IntervalOID, "2 days 01:30:00"},
		{"SELECT $1", "14 mons", pgtype.IntervalOID, "1 year 2 mons"},
		{"SELECT $1", `a\\\001`, pgtype.ByteaOID, `\x615c01`},
		{"SELECT $1", " 7 ", pgtype.Int2OID, "7"},
		{"SELECT $1", "70000", pgtype.Int2OID, "22003"},
		{"SELECT $1", "{1,", pgtype.Int4ArrayOID, "22P02"},
		{"SELECT $1", "\xff", pgtype.TextOID, "22P02"},
	} {
		result := c.PgConn().ExecParams(c.ctx, check.query, [][]byte{[]byte(check.argument)}, []uint32{check.oid},
			nil, nil).Read()
		got := stateOf(result.Err)
		if result.Err == nil {
			got = spellRow(result.Rows[0])
		}
		if got != check.want {
			t.Errorf("%s with %s: got %s (%v), want %s", check.query, check.argument, got, result.Err, check.want)
		}
	}
	var later time.Time
	var length time.Duration
	must(t, c.QueryRow(c.ctx, "SELECT ts + INTERVAL '1' DAY, INTERVAL '25' HOUR FROM t WHERE d = $1", 1.01).
		Scan(&later, &length))
	if later.Day() != 2 || length != 25*time.Hour {
		t.Errorf("got %v and %v", later, length)
	}
}

func TestCopy(t *testing.T) {
	c := startServer(t, Config{}).connect()
	c.run("CREATE TABLE t (id INT PRIMARY KEY, s STRING)")
	long := strings.Repeat("x", 200_000)
	for _, check := range []struct{ options, data, want string }{
		{"FROM STDIN", "1\ta\\tb\\101\\x42\\\\\n2\t\\N\n3\t\n\\.\nignored", "1|a\tbAB\\; 2|NULL; 3|"},
		{"FROM STDIN CSV HEADER", "\uFEFFid,s\r\n1,\"a\r\n\"\"b\"\r\n2,\r\n3,\"\"\r\n\r\n", "1|a\r\n\"b; 2|NULL; 3|"},
		{"FROM STDIN CSV", "\uFEFF1,a\r2,\"" + long + "\"", "1|a; 2|" + long},
		{`(s, id) FROM STDIN (FORMAT csv, DELIMITER E'\t', NULL '-', ESCAPE '\')`, "-\t1\n\"\\\"\"\t2", `1|NULL; 2|"`},
		{"(id) FROM STDIN", "1\n", "1|NULL"},
		{"FROM STDIN (FORMAT csv, FORCE_NOT_NULL (s))", "1,\n", "1|"},
		{"FROM STDIN (FORMAT csv, FORCE_NULL (s))", "1,\"\"\n", "1|NULL"},
		{"FROM STDIN (FORMAT csv, HEADER match)", "s,id\n", "22P04"},
		{"FROM STDIN CSV", "1,a\n2\n", "22P04"},
		{"FROM STDIN CSV", "1,a,b\n" + long, "22P04"},
		{"FROM STDIN CSV", "1,\"a\n", "22P04"},
		{"FROM STDIN CSV", "1,a\nx,b\n", "22P02"},
		{"FROM STDIN CSV", "1,a\n1,b\n", "23505"},
		{"FROM STDIN CSV", ",a\n", "23502"},
		{"FROM STDIN BINARY", "1,a\n2,b\n3,c\n4,d\n", "22P04"},
		{"(nothing) FROM STDIN", "", "42703"},
		{"FROM STDIN (FORMAT json)", "", "22023"},
	} {
		_, err := c.PgConn().CopyFrom(c.ctx, strings.NewReader(check.data), "COPY t "+check.options)
		got := c.ask("SELECT * FROM t ORDER BY id")
		if err != nil {
			got = strings.TrimPrefix(got, "SELECT 0") + stateOf(err)
		}
		if got != check.want {
			t.Errorf("COPY t %s: got %.100q (%v), want %.100q", check.options, got, err, check.want)
		}
		c.run("DELETE FROM t")
	}

	rows := [][]any{{1, "a,b"}, {2, ""}, {3, nil}, {4, "\\\n"}}
	count, err := c.CopyFrom(c.ctx, pgx.Identifier{"t"}, []string{"id", "s"}, pgx.CopyFromRows(rows))
	if err != nil || count != 4 {
		t.Fatalf("pgx copied %d rows: %v", count, err)
	}
	for statement, want := range map[string]string{
		"COPY (SELECT * FROM t ORDER BY id) TO STDOUT":                     "1\ta,b\n2\t\n3\t\\N\n4\t\\\\\\n\n",
		"COPY (SELECT * FROM t ORDER BY id) TO STDOUT WITH CSV HEADER":     "id,s\n1,\"a,b\"\n2,\"\"\n3,\n4,\"\\\n\"\n",
		"COPY (SELECT * FROM t WHERE id = 3) TO STDOUT CSV FORCE QUOTE *":  "\"3\",\n",
		"COPY (SELECT id FROM t WHERE id<2 EMIT CHANGES) TO STDOUT HEADER": "op\tid\n+I\t1\n",
	} {
		var copied strings.Builder
		_, err := c.PgConn().CopyTo(c.ctx, &copied, statement)
		if err != nil || copied.String() != want {
			t.Errorf("%s: got %q (%v), want %q", statement, copied.String(), err, want)
		}
	}
}
