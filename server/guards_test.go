package server

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/binary"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"
)

func (s *testServer) expectRefusal(credentials, parameters, want string) {
	s.t.Helper()
	if _, err := s.logIn(credentials, parameters); stateOf(err) != want {
		s.t.Errorf("%s with %q: got %v, want %s", credentials, parameters, err, want)
	}
}

// dial connects without logging in, sends some bytes, and returns what expects the answers.
func (s *testServer) dial(sent string) (expect func(want string)) {
	socket, err := net.Dial("tcp", s.address)
	must(s.t, err)
	s.t.Cleanup(func() { _ = socket.Close() })
	_, err = socket.Write([]byte(sent))
	must(s.t, err)
	frontend := pgproto3.NewFrontend(socket, socket)
	return func(want string) { s.t.Helper(); expectMessages(s.t, socket, frontend, want) }
}

func TestUsers(t *testing.T) {
	folder := t.TempDir()
	s := startServer(t, Config{Files: folder})
	for _, credentials := range []string{"streamsql:peek", "reader:secret", "postgres:secret"} {
		s.expectRefusal(credentials, "", "28P01")
	}
	path := filepath.Join(folder, "in.csv")
	must(t, os.WriteFile(path, []byte("a\n1\n"), 0o600))
	owner, err := s.logIn("streamsql:secret", "max_protocol_version=3.2")
	must(t, err)
	owner.run(fmt.Sprintf("CREATE TABLE t AS SELECT * FROM '%s'", path))
	owner.expect(fmt.Sprintf("SELECT * FROM '%s'", filepath.Join(t.TempDir(), "other.csv")), "42501")

	reader, err := s.logIn("reader:peek", "")
	must(t, err)
	reader.expect("SET statement_timeout = 0; SELECT * FROM t", "SET; 1")
	for _, statement := range []string{"DELETE FROM t", "COPY t FROM STDIN", "DROP TABLE t", "BACKUP TO 'copy'",
		fmt.Sprintf("COPY (SELECT * FROM '%s') TO STDOUT", path), "INSERT INTO t VALUES (2); SELECT 1"} {
		reader.expect(statement, "42501")
	}
}

func TestAConnectorsPasswordNeverComesBack(t *testing.T) {
	t.Setenv("STREAMSQL_SECRET_KEY", "hunter3")
	c := startServer(t, Config{}).connect()
	const kafka = `CREATE TABLE %s (a INT) WITH ('connector' = 'kafka', 'topic' = 't', 'format' = 'csv',
		'properties.bootstrap.servers' = '%s', 'properties.ssl.key.password' = '%s'%s)`
	// Nothing here reads the tables, so no broker is needed.
	broker := c.PgConn().Conn().RemoteAddr()
	c.run(fmt.Sprintf(kafka, "plain", broker, "hunter2", ""))
	c.run(fmt.Sprintf(kafka, "referring", broker, "${secret:KEY}", ""))
	for _, statement := range []string{
		"SHOW CREATE TABLE plain", "SHOW CREATE TABLE referring", "DESCRIBE plain",
		"CREATE TABLE alike LIKE plain; SHOW CREATE TABLE alike",
		fmt.Sprintf(kafka, "plain", broker, "other", ""),
		fmt.Sprintf(kafka, "wrong", broker, "hunter2", ", 'topik' = 't'"),
		fmt.Sprintf(kafka, "wrong", broker, "hunter2", ", 'scan.startup.mode' = '${secret:KEY}'"),
	} {
		results, err := c.PgConn().Exec(c.ctx, statement).ReadAll()
		answer := fmt.Sprintf("%#v %v", err, c.notices)
		for _, result := range results {
			answer += fmt.Sprintf("%s", result.Rows)
		}
		if strings.Contains(answer, "hunter") {
			t.Errorf("%s gave %s", statement, answer)
		}
	}
	if shown := c.ask("SHOW CREATE TABLE referring"); !strings.Contains(shown, "${secret:KEY}") {
		t.Errorf("the table is shown as %s", shown)
	}
}

func TestTLS(t *testing.T) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour)}
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	must(t, err)
	leaf, err := x509.ParseCertificate(signed)
	must(t, err)
	certificate := &tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key, Leaf: leaf}
	s := startServer(t, Config{Certificate: certificate})
	s.expectRefusal("streamsql:secret", "sslmode=disable", "28000")
	for _, binding := range []string{"require", "disable"} {
		c, err := s.logIn("streamsql:secret", "sslmode=require&channel_binding="+binding)
		must(t, err)
		// The wait is long enough for the connection to watch for a hang-up, and then to read on.
		c.run("CREATE TEMPORARY TABLE t (a INT); DECLARE c CURSOR FOR SUBSCRIBE t; FETCH 1 c WITH (timeout = '300 ms')")
		c.expect("SELECT 1", "1")
	}
}

func TestKeptPassword(t *testing.T) {
	folder := t.TempDir()
	made, path, err := KeptPassword(folder)
	must(t, err)
	must(t, os.Chmod(path, 0o644))
	again, _, err := KeptPassword(folder)
	must(t, err)
	info, err := os.Stat(path)
	must(t, err)
	if len(made) < 20 || again != made || info.Mode().Perm() != 0o600 {
		t.Errorf("the password was %q and then %q, with the mode %v", made, again, info.Mode())
	}
}

func TestConnectionsThatDoNotLogIn(t *testing.T) {
	startServer(t, Config{LoginTimeout: 50 * time.Millisecond}).dial("")("57014 EOF")

	s := startServer(t, Config{MaxConnections: 2})
	oldest := s.dial("")
	s.dial("")
	c := s.connect()
	oldest("53300 EOF")
	s.dial("GET / HTTP/1.1\r\n\r\n")("08P01 EOF")
	startup, err := (&pgproto3.StartupMessage{
		ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: map[string]string{"user": Owner},
	}).Encode(nil)
	must(t, err)
	s.dial(string(startup) + "Q\x00\x00\x00\x05\x00")("AuthenticationSASL 08P01 EOF")
	s.dial(string(startup) + "p\x00\x10\x00\x00")("AuthenticationSASL 54000 EOF")
	c.expect("SELECT 1", "1")
}

func TestOneConnectionTooMany(t *testing.T) {
	s := startServer(t, Config{MaxConnections: 2})
	first, second := s.connect(), s.connect()
	s.expectRefusal("streamsql:secret", "", "53300")

	first.run("CREATE TABLE t (a INT)")
	first.exchange("CopyOutResponse", &pgproto3.Query{String: "COPY (SUBSCRIBE TO t) TO STDOUT"})
	must(t, first.PgConn().CancelRequest(first.ctx))
	first.exchange("57014 I")

	must(t, second.Close(second.ctx))
	await(t, "a free place", func() bool { return s.connections() == 1 })
	s.connect().expect("SELECT 1", "1")
}

func TestLongMessages(t *testing.T) {
	s := startServer(t, Config{MemoryLimit: 64 << 20})
	c := s.connect()
	c.expect("SELECT CHAR_LENGTH('"+strings.Repeat("x", 1<<20)+"')", "1048576")
	_, err := c.PgConn().Conn().Write(binary.BigEndian.AppendUint32([]byte("Q"), 1<<30))
	must(t, err)
	c.exchange("54000 EOF")

	s = startServer(t, Config{StallTimeout: 500 * time.Millisecond})
	c = s.connect()
	_, err = c.PgConn().Conn().Write(append(binary.BigEndian.AppendUint32([]byte("Q"), 1<<20), "SELECT"...))
	must(t, err)
	c.exchange("08P01 EOF")
	await(t, "the message's memory", func() bool { return s.messageBytes.Load() == 0 })
}

func TestAClientThatStopsReading(t *testing.T) {
	warnings := make(chan string, 1)
	s := startServer(t, Config{StallTimeout: 500 * time.Millisecond, Warn: func(text string) { warnings <- text }})
	stalled, other := s.connect(), s.connect()
	other.run("CREATE TABLE t (a INT); INSERT INTO t VALUES (1)")
	stalled.exchange("BEGIN UPDATE_1 RowDescription", &pgproto3.Query{
		String: "BEGIN; UPDATE t SET a = 2; SELECT REPEAT('x', 100), a FROM t, GENERATE_SERIES(1, 100000000)",
	})
	other.expect("UPDATE t SET a = a + 10", "UPDATE 1")
	if warning := <-warnings; !strings.Contains(warning, "has read nothing") {
		t.Errorf("the warning is %q", warning)
	}
	await(t, "the end of the connection", func() bool { return s.connections() == 1 })
	other.expect("SELECT a FROM t", "11")

	other.exchange("SET BEGIN T 25P03 EOF",
		&pgproto3.Query{String: "SET idle_in_transaction_session_timeout = 10; BEGIN"})
}
