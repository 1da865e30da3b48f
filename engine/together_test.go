package engine

import (
	"context"
	"errors"
	"testing"
	"time"
)

const twoEndlessJobs = `
	CREATE TABLE ticks (n INT) WITH ('connector' = 'datagen', 'rows-per-second' = '100',
		'fields.n.min' = '0', 'fields.n.max' = '0');
	CREATE TABLE a (n INT) WITH ('connector' = 'blackhole');
	CREATE TABLE b LIKE a;
	INSERT INTO a SELECT * FROM ticks;
	SET 'pipeline.name' = 'second';
	INSERT INTO b SELECT `

func TestEndlessInsertsAtTheEndRunTogether(t *testing.T) {
	u := newUser(t)
	for range 2 {
		ctx, interrupt := context.WithCancel(t.Context())
		ended := make(chan error)
		go func() {
			_, err := u.db.NewSession().Exec(ctx, Script{Text: twoEndlessJobs + `n FROM ticks`})
			ended <- err
		}()
		for len(u.run(`SHOW JOBS`)) < 2 || len(u.db.Activities()) < 2 {
			time.Sleep(time.Millisecond)
		}
		interrupt()
		if err := <-ended; !errors.Is(err, context.Canceled) {
			t.Fatalf("the script ended with %v", err)
		}
		if jobs := u.run(`SHOW JOBS`); len(jobs) != 2 {
			t.Fatalf("the jobs are %q", jobs)
		}
		u.reopen()
	}
}

func TestAFailureStopsTheJobsBesideIt(t *testing.T) {
	newUser(t).expectError(twoEndlessJobs+`1 / n FROM ticks`, "division by zero")
	newUser(t).expectError(twoEndlessJobs+`nothing FROM ticks`, `unknown column "nothing"`)
	newUser(t).expectError(twoEndlessJobs+`n FROM ticks; SELECT 1`, "would never run")
}
