//go:build unix

package crash

import (
	"strings"
	"testing"
)

// stoppedJob returns a folder whose job has checkpointed, and was then stopped by its input.
func stoppedJob(t *testing.T, script string, flags ...string) folder {
	f := newFolder(t)
	f.writeStoredInputs()
	repair := f.breakInputs()
	often := []string{"--db=db", "--set=execution.checkpointing.interval=1ns", "--set=debug.step-rows=5", "-c", script}
	f.expect(1, "a.csv, line", append(often, flags...)...)
	repair()
	return f
}

const streamA = `CREATE STREAM a (id BIGINT, k BIGINT, ts TIMESTAMP(3), note STRING, price DECIMAL(10, 2), x DOUBLE,
	WATERMARK FOR ts AS ts - INTERVAL '1' SECOND) WITH ('path' = 'a.csv');`

const joinsAFile = streamA + `CREATE TABLE result (id BIGINT, rate DOUBLE) WITH ('path' = 'out.csv');
	INSERT INTO result SELECT a.id, s.rate FROM a JOIN 'shops.csv' s ON a.k = s.k`

func TestAJobResumesWithThePlanThatItBeganWith(t *testing.T) {
	f := stoppedJob(t, joinsAFile)
	// Planned anew under these settings, the query would have another join, and that one no state.
	f.expect(0, "resumes", "--db=db", "--set=table.exec.disabled-operators=BroadcastHashJoin", "-c", joinsAFile)
	got := f.read("out.csv")
	f.remove("out.csv")
	if want, _ := f.undisturbed(joinsAFile, "out.csv"); string(got) != string(want) {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestStateIsNotReadUnderOtherInferredTypes(t *testing.T) {
	f := stoppedJob(t, joinsAFile)
	before := f.read("out.csv")
	f.write("shops.csv", append(f.read("shops.csv"), "29,shop 29,10.5\n"...))
	f.expect(1, "now: shops.csv: column 3: rate DOUBLE", "--db=db", "-c", joinsAFile)
	f.expectContent("out.csv", before)
}

func TestAStoredPlanHoldsNoSecret(t *testing.T) {
	script := func(password string) string {
		return streamA + `CREATE TABLE result (id BIGINT, url STRING) WITH ('path' = 'out.csv');
			INSERT INTO result SELECT id, 'https://me:` + password + `@host/' || note FROM a`
	}
	f := stoppedJob(t, script("hunter2"))
	for name, content := range f.files("db") {
		if strings.Contains(content, "hunter2") {
			t.Errorf("%s has the password", name)
		}
	}
	f.expect(1, "another password", "--db=db", "-c", script("hunter3"))
	f.expect(0, "resumes", "--db=db", "-c", script("hunter2"))
	if got := strings.Count(string(f.read("out.csv")), "me:hunter2@host"); got != storedRows {
		t.Errorf("%d rows have the URL, want %d", got, storedRows)
	}
}

func TestAMigratedJobResumesAgainFromItsStoredPlan(t *testing.T) {
	old, fresh := unpack(t, oneJob), unpack(t, oneJob)
	fresh.remove("db", "out")
	fresh.succeed(fixtureFlags...)

	whole := old.read("a.csv")
	old.write("a.csv", []byte(strings.Replace(string(whole), "\n1400,", "\nfault,", 1)))
	old.expect(1, "a.csv, line 1401", fixtureFlags...)
	if old.format() == 1 {
		t.Error("the release of format 1 would still open the folder")
	}
	old.write("a.csv", whole)
	old.expect(0, "resumes", fixtureFlags...)
	old.expectResults(fresh.results())
}
