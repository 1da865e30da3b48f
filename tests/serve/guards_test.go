package serve

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/streamsql/streamsql/tests/internal/harness"
)

// The guards that need no process of their own, such as the timeouts, are tested in the package server.

func (s *server) write(path, content string) {
	s.t.Helper()
	path = filepath.Join(s.folder, path)
	harness.Must(s.t, os.MkdirAll(filepath.Dir(path), 0o700))
	harness.Must(s.t, os.WriteFile(path, []byte(content), 0o600))
}

// read returns nothing for a file that is not there.
func (s *server) read(path string) string {
	content, _ := os.ReadFile(filepath.Join(s.folder, path))
	return string(content)
}

func (s *server) expectRefusal(credentials, parameters, want string) {
	s.t.Helper()
	if _, err := s.logIn(credentials, parameters); stateOf(err) != want {
		s.t.Errorf("%s with %q got %v, want %s", credentials, parameters, err, want)
	}
}

func TestWithoutAPasswordOneIsMadeAndKept(t *testing.T) {
	s := newServer(t)
	s.env = []string{"STREAMSQL_PASSWORD=", "STREAMSQL_READER_PASSWORD="}
	s.start("--listen", ":0")
	made := strings.TrimSpace(s.read("db/password"))
	info, err := os.Stat(filepath.Join(s.folder, "db", "password"))
	harness.Must(t, err)
	if s.host != "127.0.0.1" || info.Mode().Perm() != 0o600 || strings.Contains(s.log.String(), made) {
		t.Errorf("the host is %s, and the password %q has the mode %v", s.host, made, info.Mode())
	}
	for _, credentials := range []string{"streamsql:", "reader:", "reader:" + made} {
		s.expectRefusal(credentials, "", "28P01")
	}
	s.stop(os.Kill)
	s.start()
	_, err = s.logIn("streamsql:"+made, "")
	harness.Must(t, err)
}

func TestAnAddressBeyondLoopbackNeedsTLS(t *testing.T) {
	s := newServer(t)
	s.launch("--listen", "0.0.0.0:0")
	harness.Await(t, "an answer", func() bool { return s.hasEnded() || listening.MatchString(s.log.String()) })
	if status := s.stop(os.Kill); status != 2 || !strings.Contains(s.log.String(), "needs TLS") {
		t.Errorf("the exit status is %d", status)
	}
}

// startWithTLS serves with a certificate of its own signing, which it leaves in server.crt.
func startWithTLS(t *testing.T) *server {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	harness.Must(t, err)
	template := &x509.Certificate{NotAfter: time.Now().Add(time.Hour), IPAddresses: []net.IP{{127, 0, 0, 1}}}
	template.Subject.CommonName = "127.0.0.1"
	signed, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	harness.Must(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	harness.Must(t, err)
	s := newServer(t)
	s.write("server.crt", string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})))
	s.write("server.key", string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})))
	s.start("--tls-cert", "server.crt", "--tls-key", "server.key")
	return s
}

func TestWithACertificateEveryClientUsesTLS(t *testing.T) {
	s := startWithTLS(t)
	s.expectRefusal("streamsql:"+password, "sslmode=disable", "28000")
	verified := s.url() + "?sslmode=verify-full&channel_binding=require&sslrootcert=server.crt"
	expectText(t, s.output(s.shell(verified, "-c", "SELECT 1 AS n")), "n\n1\n")
	t.Run("psql", func(t *testing.T) {
		needClients(t)
		expectText(t, s.output(s.psql("SELECT 1", "-At", verified)), "1\n")
	})
}

func TestAClientReachesNoFileOutsideItsFolder(t *testing.T) {
	s := newServer(t)
	s.write("open/in.csv", "a\n1\n")
	s.write("closed/in.csv", "a\n2\n")
	s.write("open-too/in.csv", "a\n3\n")
	s.start("-c", "CREATE VIEW declared AS SELECT * FROM 'closed/in.csv'")
	s.connect().expectState("SELECT * FROM 'open/in.csv'", "42501")
	s.stop(syscall.SIGTERM)

	s.start("--files", "open")
	harness.Must(t, os.Symlink("../closed", filepath.Join(s.folder, "open", "link")))
	c := s.connect()
	c.expect("SELECT * FROM 'open/in.csv' UNION ALL SELECT * FROM declared ORDER BY a", "1\n2")
	for _, folder := range []string{
		"closed", "open-too", "open/../closed", "open/link", "db",
		s.folder + "/closed", "file://" + s.folder + "/closed",
	} {
		for _, statement := range []string{
			"SELECT * FROM '%s/in.csv'", "SELECT * FROM '%s/*.csv'", "DESCRIBE '%s/in.csv'",
			"CREATE TABLE t (a INT) WITH ('path' = '%s/out.csv'); INSERT INTO t VALUES (1)",
		} {
			c.expectState(fmt.Sprintf(statement, folder), "42501")
		}
	}
	c.expectState("BACKUP TO 'open/link/copy'", "42501")
	c.expectState("COPY declared TO 'closed/out.csv'", "0A000")
}

func TestALinkThatIsMadeLaterLeadsAClientNowhere(t *testing.T) {
	s := newServer(t)
	s.write("open/rows/in.csv", "a\n1\n")
	s.write("closed.csv", "a\n2\n")
	s.start("--files", "open", "-c", "CREATE TABLE owned WITH ('path' = 'open/rows')")
	c := s.connect()
	c.run(`CREATE TABLE folder WITH ('path' = 'open/rows'); CREATE VIEW named AS SELECT * FROM 'open/rows/*.csv';
		CREATE TABLE target (a INT) WITH ('path' = 'open/rows/link.csv');
		CREATE STREAM arriving WITH ('path' = 'open/rows', 'source.monitor-interval' = '10 ms');
		CREATE MATERIALIZED VIEW arrived AS SELECT MAX(a) AS a FROM arriving`)
	harness.Must(t, os.Symlink("../../closed.csv", filepath.Join(s.folder, "open", "rows", "link.csv")))
	harness.Await(t, "the view's warning", func() bool { return strings.Contains(s.log.String(), "leads outside") })
	c.expect("TABLE arrived", "1")
	for range 2 {
		for _, name := range []string{"folder", "named", "target"} {
			c.expectState("TABLE "+name, "42501")
		}
		c.expect("TABLE owned ORDER BY a", "1\n2")
		s.stop(syscall.SIGTERM)
		s.start("--files", "open")
		c = s.connect()
	}
	if _, err := c.try("INSERT INTO target VALUES (3)"); stateOf(err) != "42501" {
		c.await("SHOW JOBS", "leads outside") // a job may fail after its statement has returned
	}
	expectText(t, s.read("closed.csv"), "a\n2\n")
}

func TestAClientCannotChangeTheMemoryLimit(t *testing.T) {
	s := startServer(t, "--memory", "256MiB", "-c", "SET 'memory.limit' = '128MiB'")
	s.expectRefusal("streamsql:"+password, "options=-c%20memory.limit%3D8GiB", "42501")
	c := s.connect()
	c.expectState("SET 'memory.limit' = '8GiB'", "42501")
	c.run("RESET ALL; DISCARD ALL; RESET 'memory.limit'")
	if shown := c.run("SET"); !strings.Contains(shown, "memory.limit|128") {
		t.Errorf("the settings are\n%s", shown)
	}
}

func TestTheConnectionAfterAThousandIsRefused(t *testing.T) {
	s := startServer(t)
	var last client
	for range 1000 {
		last = s.connect()
	}
	s.expectRefusal("streamsql:"+password, "", "53300")
	last.expect("SELECT 1", "1")
	harness.Must(t, last.Close(last.ctx))
	harness.Await(t, "a free place", func() bool {
		_, err := s.logIn("streamsql:"+password, "")
		return err == nil
	})
}

func TestAJobThatNeedsAPasswordResumesAndNeverShowsIt(t *testing.T) {
	harness.SkipWithoutPostgres(t)
	const secret = "open-sesame"
	postgres := harness.StartPostgres(t)
	defer postgres.Stop(os.Interrupt)
	target := postgres.NewDatabase(t, "CREATE USER copier SUPERUSER PASSWORD '"+secret+"'; CREATE TABLE copies (n INT)")
	declare := func(name, given string) string {
		return fmt.Sprintf(`CREATE TABLE %s (n INT) WITH ('connector' = 'jdbc', 'table-name' = 'copies',
			'url' = 'jdbc:postgresql://127.0.0.1:%s/%s', 'username' = 'copier', 'password' = '%s',
			'sink.delivery-guarantee' = 'exactly-once');`,
			name, postgres.Port, target.Name, given)
	}
	s := newServer(t)
	s.env = append(s.env, "STREAMSQL_SECRET_COPIER="+secret)
	s.write("in.csv", "1\n")
	s.start("--files", ".", "--set", "execution.checkpointing.interval=50ms")
	c := s.connect()
	c.run(declare("named", "${secret:COPIER}") + declare("spelled", secret) + declare("mistaken", secret+"!") +
		"CREATE STREAM numbers (n INT) WITH ('path' = 'in.csv', 'follow' = 'true'); INSERT INTO named TABLE numbers")
	target.Await("TABLE copies", "1")
	c.expect("TABLE spelled", "1")
	var shown strings.Builder
	for _, statement := range []string{
		"SHOW CREATE TABLE named", "SHOW CREATE TABLE spelled", "EXPLAIN TABLE spelled", "TABLE mistaken",
		"INSERT INTO mistaken VALUES (0)", "SHOW JOBS", "TABLE system.jobs", "TABLE system.sources",
		"TABLE system.operators",
	} {
		rows, err := c.try(statement)
		fmt.Fprintln(&shown, rows, err)
	}
	s.stop(os.Kill)
	shown.WriteString(s.log.String())

	s.write("in.csv", "1\n2\n")
	s.start()
	target.Await("TABLE copies ORDER BY n", "1\n2")
	s.stop(syscall.SIGTERM)
	if strings.Contains(shown.String()+s.log.String(), secret) {
		t.Errorf("the password is in\n%s", &shown)
	}
	harness.Must(t, fs.WalkDir(os.DirFS(s.folder), "db", func(path string, _ fs.DirEntry, err error) error {
		if strings.Contains(s.read(path), secret) {
			t.Errorf("the password is in %s", path)
		}
		return err
	}))
}
