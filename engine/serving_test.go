package engine

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/streamsql/streamsql/internal/diag"
)

// client returns a user whose session is that of a server's client.
func (u *user) client(options SessionOptions) *user {
	client := &user{T: u.T, db: u.db}
	options.Notify, options.Confined, options.BackgroundJobs = client.note, true, true
	client.Session = u.db.NewSessionWith(options)
	return client
}

func TestAClientReachesOnlyItsFiles(t *testing.T) {
	u := newUser(t)
	for _, folder := range []string{"files/clean", "files/linked", "private"} {
		u.must(os.MkdirAll(folder, 0o700))
	}
	u.write("files/clean/a.csv", "n\n1\n")
	u.write("private/p.csv", "n\n2\n")
	u.must(errors.Join(
		os.Symlink("../../private/p.csv", "files/linked/p.csv"), os.Symlink("../private", "files/door"),
		os.Symlink("../private/new.csv", "files/dangling.csv"), os.Symlink("clean/a.csv", "files/near.csv")))
	u.run("CREATE TABLE p WITH ('path' = 'private/p.csv'); CREATE VIEW pv AS SELECT * FROM 'private/p.csv'")

	client := u.client(SessionOptions{Files: "files"})
	client.expect("SELECT * FROM 'files/clean/*.csv'; SELECT * FROM 'files/near.csv'", "1", "1")
	client.expect("SELECT * FROM p, pv", "2 2")
	for _, path := range []string{
		"private/p.csv", "private/none.csv", "files/../private/p.csv", "files/door/p.csv", "files/door/new/x.csv",
		"files/door/../private/p.csv", "files/linked", "files/*/p.csv", "files/**/p.csv", "files/dangling.csv",
		"*/p.csv",
	} {
		client.expectState("SELECT * FROM '"+path+"'", diag.InsufficientPrivilege)
		client.expectState("CREATE TABLE t (n INT) WITH ('path' = '"+path+"')", diag.InsufficientPrivilege)
	}
	for _, script := range []string{
		"SELECT * FROM pv, 'private/p.csv'", "CREATE VIEW v AS SELECT * FROM 'private/p.csv'",
		"DESCRIBE 'private/p.csv'", "CREATE TABLE t (n INT) WITH ('path' = 's3://bucket/a.csv')",
		"SELECT * FROM p /*+ OPTIONS('path' = 'private') */", "BACKUP TO 'private/b'", "SET 'memory.limit' = '2GiB'",
		"CREATE TABLE t (n INT) WITH ('connector' = 'stdin', 'format' = 'csv')",
	} {
		client.expectState(script, diag.InsufficientPrivilege)
	}
	u.client(SessionOptions{}).expectError("SELECT * FROM 'files/clean/a.csv'", "--files")
	u.client(SessionOptions{Files: "."}).expectState("SELECT * FROM 'db/FORMAT'", diag.InsufficientPrivilege)

	reader := u.client(SessionOptions{Files: "files", ReadOnly: true})
	reader.expect("BEGIN; SELECT * FROM p, pv; COMMIT; DECLARE c CURSOR FOR SUBSCRIBE TO p", "2 2")
	for _, script := range []string{
		"SELECT * FROM 'files/clean/a.csv'", "CREATE TEMPORARY TABLE t (n INT)", "INSERT INTO p VALUES (3)",
		"STOP JOB j",
	} {
		reader.expectState(script, diag.InsufficientPrivilege)
	}
}

func TestASecretByNameOutlivesTheProcessAndIsNeverShown(t *testing.T) {
	u := newUser(t)
	t.Setenv("STREAMSQL_SECRET_PW", "hunter2-hunter2")
	const declare = `CREATE STREAM k (n INT) WITH ('connector' = 'kafka', 'topic' = 't', 'format' = 'json',
		'properties.bootstrap.servers' = 'one.invalid:9092', 'properties.security.protocol' = 'SASL_PLAINTEXT',
		'properties.sasl.mechanism' = 'PLAIN',
		'properties.sasl.jaas.config' = 'x required username="u" password="${secret:PW}";')`
	u.run(declare) // which connects to nothing
	u.reopen()
	u.expect("DESCRIBE k", "n INT true NULL NULL NULL")
	u.expect("SHOW CREATE TABLE k", strings.Split(declare, "\n")...)
	u.expectError("SELECT * FROM '${secret:PW}.csv'", "${secret:PW}.csv: no such file")
	u.expectError("SELECT * FROM '${secret:OTHER}.csv'", "STREAMSQL_SECRET_OTHER, which is not set")
}

// awaitJob waits until the only job has a status.
func (u *user) awaitJob(name, status string) {
	for !strings.HasPrefix(strings.Join(u.run("SHOW JOBS LIKE '"+name+"'"), ""), name+" "+status) {
		time.Sleep(10 * time.Millisecond)
	}
}

func TestABackgroundJobRetriesStopsAndResumes(t *testing.T) {
	u := newUser(t)
	client := u.client(SessionOptions{Files: "."})
	client.run(`SET 'execution.checkpointing.interval' = '10 ms'; CREATE TABLE o (n INT) WITH ('path' = 'out.csv');
		CREATE STREAM i (n INT) WITH ('path' = 'in.csv', 'follow' = 'true');
		CREATE TABLE factor (f INT) WITH ('path' = 'factor.csv'); INSERT INTO o SELECT n * f FROM i, factor; SELECT 1`)
	awaitOutput := func(want string) {
		for content := []byte{}; string(content) != want; time.Sleep(10 * time.Millisecond) {
			content, _ = os.ReadFile("out.csv") // it may not be there yet
		}
	}
	client.awaitJob("o_1", "retrying")
	u.write("in.csv", "1\n")
	u.write("factor.new", "10\n")
	u.must(os.Rename("factor.new", "factor.csv"))
	awaitOutput("10\n")
	u.must(client.Close())

	u.reopen()
	u.db.ResumeJobs()
	u.appendTo("in.csv", "2\n")
	awaitOutput("10\n20\n")
	client = u.client(SessionOptions{Files: "."})
	client.expectState("DROP JOB o_1", diag.ObjectInUse)
	client.run("STOP JOB o_1")

	u.reopen()
	u.db.ResumeJobs()
	client = u.client(SessionOptions{Files: "."})
	client.awaitJob("o_1", "stopped")
	u.appendTo("in.csv", "3\n")
	client.run("START JOB 'o_1'")
	awaitOutput("10\n20\n30\n")
	u.appendTo("in.csv", "oops\n")
	client.awaitJob("o_1", "failed")
	client.expect("DROP JOB o_1; SHOW JOBS")

	for _, name := range []string{"o_1", "o_2"} {
		u.client(SessionOptions{Files: "."}).run("INSERT INTO o VALUES (4)")
		client.awaitJob(name, "finished")
	}
	awaitOutput("10\n20\n30\n4\n4\n")
}

func TestASubscriberGetsEachEpochsNetChange(t *testing.T) {
	u := newUser(t)
	u.run(bank + "CREATE TABLE moves (payer INT, payee INT, amount BIGINT)")
	u.run("BEGIN; DECLARE c CURSOR FOR SUBSCRIBE TO (SELECT COUNT(*), SUM(balance) FROM accounts)")
	fetch := func(options string) (epoch int, changes []string) {
		for _, row := range u.run("FETCH 10 FROM c" + options) {
			number, change, _ := strings.Cut(row, " ")
			epoch, _ = strconv.Atoi(number)
			changes = append(changes, change)
		}
		return epoch, changes
	}
	first, content := fetch("")
	writer := u.another()
	writer.transfer(1, 2, 5, true)
	_, cancelled := fetch(" WITH (timeout = '1 ms')")
	var writing sync.WaitGroup
	writing.Go(func() { writer.run("INSERT INTO accounts VALUES (5, 3), (6, -3)") })
	second, change := fetch(" WITH (timeout = '1 min')")
	writing.Wait()
	got := slices.Concat(content, cancelled, change)
	if !slices.Equal(got, []string{"+I 4 0", "-U 4 0", "+U 6 0"}) || second <= first {
		t.Errorf("got %q, in epochs %d and %d", got, first, second)
	}
}

func TestASubscriberThatFallsBehindFails(t *testing.T) {
	u := newUser(t)
	u.run("CREATE TABLE t (n INT); DECLARE c CURSOR FOR SUBSCRIBE TO (SELECT REPEAT('x', n) FROM t)")
	for range 20 {
		u.run("INSERT INTO t VALUES (4000000)")
	}
	u.expectState("FETCH 1 FROM c", diag.LimitExceeded)
}

func TestABackupHasEveryCommitWhole(t *testing.T) {
	u := newUser(t)
	u.run(bank + `CREATE TABLE moves (payer INT, payee INT, amount BIGINT);
		CREATE TABLE wide AS SELECT n, REPEAT('x', 100) AS note FROM GENERATE_SERIES(1, 5000) AS s (n)`)
	u.transfer(1, 3, 1, true)
	writer := u.another()
	var writing sync.WaitGroup
	writing.Go(func() {
		for range 20 {
			writer.transfer(1, 3, 1, true)
		}
	})
	u.run("BACKUP TO 'backups/first'")
	writing.Wait()
	u.expectError("BACKUP TO 'backups/first'", "is there already")
	u.expectError("BACKUP TO 'db/inner'", "inside the database")
	u.must(errors.Join(u.db.Close(), os.RemoveAll("db"), os.Rename("backups/first", "db")))
	u.reopen()
	u.expect(`SELECT * FROM total; SELECT SUM(CHAR_LENGTH(note)) FROM wide;
		SELECT balance > 0, balance = (SELECT COUNT(*) FROM moves) FROM accounts WHERE id = 3`,
		"0", "500000", "true true")
}

func TestAVirtualTableShowsTheStatementsCatalog(t *testing.T) {
	u := newUser(t)
	const columns = "SELECT table_name, column_name FROM Information_Schema.Columns WHERE table_schema = 'public';"
	u.expect(columns+"CREATE TABLE a (x INT); BEGIN; CREATE TABLE b (y INT);"+columns+"ROLLBACK;"+columns,
		"a x", "b y", "a x")
	u.expectError("CREATE MATERIALIZED VIEW v AS SELECT * FROM information_schema.tables", "information_schema")
	u.expectError("INSERT INTO system.jobs (name) VALUES ('a')", "system.jobs")
}
