package server

import (
	"errors"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
)

// The answers in these tests are those of PostgreSQL 15, wherever it has the statement.

func TestSimpleQueries(t *testing.T) {
	c := startServer(t, Config{}).connect()
	c.expect("CREATE TABLE t (id INT PRIMARY KEY, s STRING); INSERT INTO t VALUES (1, ''), (2, NULL);"+
		"TABLE t ORDER BY id", "CREATE TABLE; INSERT 0 2; 1|; 2|NULL")
	c.expect("UPDATE t SET s = 'a'; DELETE FROM t WHERE id = 2;"+
		"CREATE MATERIALIZED VIEW v AS SELECT COUNT(*) AS n FROM t", "UPDATE 2; DELETE 1; CREATE MATERIALIZED VIEW")
	c.expect("SELECT n FROM v EMIT CHANGES", "+I|1")
	c.expect("TRUNCATE t; DROP MATERIALIZED VIEW v", "TRUNCATE TABLE; DROP MATERIALIZED VIEW")
	c.exchange("EmptyQueryResponse I", &pgproto3.Query{String: " ; -- nothing"})
	c.exchange("RowDescription SELECT_0 I", &pgproto3.Query{String: "SELECT * FROM t"})
	c.exchange("0A000 I", &pgproto3.FunctionCall{})

	_, err := c.Exec(c.ctx, "SELECT 'é';\nSELECT idd FROM t")
	refusal, _ := errors.AsType[*pgconn.PgError](err)
	if refusal == nil || refusal.Code != "42703" || refusal.Position != 20 || !strings.Contains(refusal.Hint, "id") ||
		strings.Contains(refusal.Message, "\n") {
		t.Errorf("got %#v", err)
	}
	c.expect("COMMIT", "COMMIT")
	if got := strings.Join(c.notices, "\n"); got != "WARNING there is no transaction in progress" {
		t.Errorf("the notices are %q", got)
	}
}

func TestTransactions(t *testing.T) {
	s := startServer(t, Config{})
	c, other := s.connect(), s.connect()
	c.run("CREATE TABLE t (id INT PRIMARY KEY, n INT); INSERT INTO t VALUES (1, 0)")
	c.exchange("BEGIN UPDATE_1 T", &pgproto3.Query{String: "BEGIN; UPDATE t SET n = 1"})
	other.expect("SELECT n FROM t; UPDATE t SET n = 2", "0; UPDATE 1")
	c.exchange("40001 I", &pgproto3.Query{String: "COMMIT"})
	c.exchange("BEGIN 42601 E", &pgproto3.Query{String: "BEGIN; SELEC"})
	c.expect("SHOW TimeZone", "25P02")
	c.exchange("ROLLBACK I", &pgproto3.Query{String: "COMMIT"})

	c.expect("INSERT INTO t VALUES (2, 0); SELECT 1 / (id - 2) FROM t WHERE id = 2", "INSERT 0 1; 22012")
	c.expect("INSERT INTO t VALUES (3, 0); BEGIN; INSERT INTO t VALUES (4, 0)", "INSERT 0 1; BEGIN; INSERT 0 1")
	c.expect("ROLLBACK; INSERT INTO t VALUES (5, 0); COMMIT; INSERT INTO t VALUES (1, 0)",
		"ROLLBACK; INSERT 0 1; COMMIT; 23505")
	batch := &pgx.Batch{}
	for _, id := range []int{6, 7, 6} {
		batch.Queue("INSERT INTO t VALUES ($1, 0)", id)
	}
	if got := stateOf(c.SendBatch(c.ctx, batch).Close()); got != "23505" {
		t.Errorf("the batch gave %s", got)
	}
	other.expect("SELECT id FROM t ORDER BY id", "1; 5")

	c.run("CREATE TABLE hole (id INT) WITH ('connector' = 'blackhole'); INSERT INTO t VALUES (8, 0);" +
		"INSERT INTO hole VALUES (1); INSERT INTO t VALUES (9, 0)")
	c.expect("BEGIN; SET TRANSACTION READ ONLY; DELETE FROM t", "BEGIN; SET; 25006")
	c.expect("ROLLBACK; SET SESSION CHARACTERISTICS AS TRANSACTION READ ONLY; DELETE FROM t", "ROLLBACK; SET; 25006")
	c.expect("RESET default_transaction_read_only; DELETE FROM t", "RESET; DELETE 4")
}

func TestPortalsPauseAtTheirLimits(t *testing.T) {
	c := startServer(t, Config{}).connect()
	sync := &pgproto3.Sync{}
	c.run("BEGIN")
	c.exchange("ParseComplete ParameterDescription RowDescription BindComplete BindComplete [1] [2] PortalSuspended T",
		&pgproto3.Parse{Name: "s", Query: "SELECT n FROM GENERATE_SERIES(1, 1000000) AS s (n) WHERE n < $1"},
		&pgproto3.Describe{ObjectType: 'S', Name: "s"},
		&pgproto3.Bind{DestinationPortal: "a", PreparedStatement: "s", Parameters: [][]byte{[]byte("4")}},
		&pgproto3.Bind{DestinationPortal: "b", PreparedStatement: "s", Parameters: [][]byte{[]byte("999999")}},
		&pgproto3.Execute{Portal: "a", MaxRows: 2}, sync)
	c.exchange("[1] PortalSuspended [3] SELECT_1 SELECT_0 [2] PortalSuspended CloseComplete T",
		&pgproto3.Execute{Portal: "b", MaxRows: 1}, &pgproto3.Execute{Portal: "a"}, &pgproto3.Execute{Portal: "a"},
		&pgproto3.Execute{Portal: "b", MaxRows: 1}, &pgproto3.Close{ObjectType: 'P', Name: "b"}, sync)
	c.exchange("COMMIT I", &pgproto3.Query{String: "COMMIT"})
	c.exchange("34000 I", &pgproto3.Execute{Portal: "a"}, &pgproto3.Parse{Query: "SELECT 1"}, sync)
	c.exchange("42P05 I", &pgproto3.Parse{Name: "s", Query: "SELECT 1"}, sync)
	c.exchange("08P01 I", &pgproto3.Bind{PreparedStatement: "s"}, sync)
	c.exchange("22P02 I", &pgproto3.Bind{PreparedStatement: "s", Parameters: [][]byte{[]byte("x")}}, sync)
	c.exchange("DEALLOCATE I", &pgproto3.Query{String: "DEALLOCATE s"})
	c.exchange("26000 I", &pgproto3.Bind{PreparedStatement: "s"}, sync)
	c.exchange("ParseComplete BindComplete NoData EmptyQueryResponse", &pgproto3.Parse{}, &pgproto3.Bind{},
		&pgproto3.Describe{ObjectType: 'P'}, &pgproto3.Execute{}, &pgproto3.Flush{})
}

func TestAPreparedStatementKeepsItsColumns(t *testing.T) {
	c := startServer(t, Config{}).connect()
	c.run("CREATE TABLE t (a INT)")
	c.exchange("ParseComplete I", &pgproto3.Parse{Name: "s", Query: "SELECT * FROM t"}, &pgproto3.Sync{})
	c.run("DROP TABLE t; CREATE TABLE t (a BIGINT)")
	c.exchange("BindComplete 0A000 I", &pgproto3.Bind{PreparedStatement: "s"}, &pgproto3.Execute{}, &pgproto3.Sync{})
}

func TestParameters(t *testing.T) {
	s := startServer(t, Config{})
	c, err := s.logIn("streamsql:secret", "application_name=app&options=-c%20statement_timeout%3D600000")
	must(t, err)
	const instant = "SELECT TO_TIMESTAMP_LTZ(0, 3)"
	for _, step := range [][2]string{
		{"SHOW statement_timeout; SHOW application_name", "10min; app"},
		{"SET statement_timeout TO '90s'; SET SESSION application_name = b; SHOW statement_timeout", "SET; SET; 90s"},
		{"RESET ALL; SHOW application_name; SHOW statement_timeout", "RESET; app; 10min"},
		{"BEGIN; SET LOCAL TIME ZONE 'Asia/Kolkata'; " + instant, "BEGIN; SET; 1970-01-01 05:30:00+05:30"},
		{"COMMIT; " + instant, "COMMIT; 1970-01-01 00:00:00+00"},
		{"SET TimeZone = 'GMT+8'; " + instant, "SET; 1969-12-31 16:00:00-08"},
		{"SET TIME ZONE DEFAULT; SHOW TIME ZONE", "SET; UTC"},
		{`SET search_path TO "$user", public; SET DateStyle = 'ISO'; SET extra_float_digits = 3`, "SET; SET; SET"},
		{"SET client_encoding TO 'LATIN1'", "22023"},
		{"SET statement_timeout = soon", "22023"},
		{"SHOW TRANSACTION ISOLATION LEVEL", "repeatable read"},
		{"SET 'memory.limit' = '2GiB'", "42501"},
		{"CREATE TEMPORARY TABLE t (a INT); DISCARD ALL; TABLE t", "CREATE TABLE; DISCARD ALL; 42P01"},
		{"SET 'table.local-time-zone' = 'Asia/Tokyo'", "SET"},
	} {
		c.expect(step[0], step[1])
	}
	if zone := c.PgConn().ParameterStatus("TimeZone"); zone != "Asia/Tokyo" {
		t.Errorf("the client has been told of the zone %s", zone)
	}
}

func TestSubscriptionsEndWhenTheyAreToldTo(t *testing.T) {
	s := startServer(t, Config{})
	c, writer := s.connect(), s.connect()
	writer.run("CREATE TABLE t (a INT); INSERT INTO t VALUES (1)")
	c.exchange("CopyOutResponse CopyData", &pgproto3.Query{String: "COPY (SUBSCRIBE TO t) TO STDOUT"})
	writer.run("INSERT INTO t VALUES (2)")
	c.exchange("CopyData")
	must(t, c.PgConn().CancelRequest(c.ctx))
	c.exchange("57014 I")

	c.run("SET statement_timeout = 50")
	if _, err := c.Exec(c.ctx, "SUBSCRIBE TO t"); stateOf(err) != "57014" || !strings.Contains(err.Error(), "timeout") {
		t.Errorf("got %v", err)
	}
	c.exchange("CopyInResponse 57014 I", &pgproto3.Query{String: "COPY t FROM STDIN"})
	c.expect("RESET statement_timeout; SELECT COUNT(*) FROM t", "RESET; 2")

	c.exchange("CopyOutResponse", &pgproto3.Query{String: "COPY (SUBSCRIBE TO t) TO STDOUT"})
	must(t, c.PgConn().Conn().Close())
	await(t, "the end of the subscriber's connection", func() bool { return s.connections() == 1 })

	writer.exchange("CopyOutResponse CopyData CopyData", &pgproto3.Query{String: "COPY (SUBSCRIBE TO t) TO STDOUT"})
	must(t, s.Close())
	writer.exchange("57P01 EOF")
}
