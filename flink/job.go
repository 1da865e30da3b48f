package flink

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/streamsql/streamsql/flink/gateway"
	"github.com/streamsql/streamsql/internal/types"
)

// job submits a job and, unless it is detached, waits for it. Cancelling ctx cancels the job.
func (r *Runner) job(ctx context.Context, session *gateway.Session, sql string) error {
	id, err := submitJob(ctx, session, sql)
	if err != nil {
		return err
	}
	err = cmp.Or(r.show("job id", id), ctx.Err())
	if err == nil && !r.Detach {
		err = r.await(ctx, session, id)
	}
	if ctx.Err() == nil {
		return err
	}
	if err := stop(ctx, session, id); err != nil {
		return err
	}
	r.Notify("job " + id + " has been cancelled")
	return ctx.Err()
}

func stop(ctx context.Context, session *gateway.Session, id string) error {
	return cleanUp(ctx, func(ctx context.Context) error {
		if _, err := collect(ctx, session, "STOP JOB "+types.QuoteText(id)); err != nil {
			return fmt.Errorf("job %s could not be cancelled, and may still be running: %w", id, err)
		}
		return nil
	})
}

func submitJob(ctx context.Context, session *gateway.Session, sql string) (id string, err error) {
	graced, cancel := withGrace(ctx, cleanupTime)
	defer cancel()
	err = eachPage(graced, session, sql, func(page *gateway.Page) error {
		id = cmp.Or(id, page.JobID)
		if id == "" && page.Rows.Len > 0 && len(page.Fields) > 0 {
			id = page.Rows.Row(0)[0].Bytes
		}
		return nil
	})
	if err == nil && id == "" {
		err = errors.New("the gateway gave no ID for the job")
	}
	return id, err
}

// await waits for a job to end. The gateway tells its state, but not why it has failed. A poll may fail
// while the gateway or the job manager is busy or restarts, so only a long run of failures ends the wait.
func (r *Runner) await(ctx context.Context, session *gateway.Session, id string) error {
	const longestPause = 2 * time.Second
	var failingSince time.Time
	restarted := false
	for pause := 100 * time.Millisecond; ; pause = min(pause*3/2, longestPause) {
		asked := time.Now()
		state, err := jobState(ctx, session, id)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err == nil:
			failingSince = time.Time{}
		case failingSince.IsZero():
			failingSince = asked
			r.Notify("the state of job " + id + " cannot be had now, and will be asked for again")
		case time.Since(failingSince) > gateway.OutagePatience:
			return fmt.Errorf("job %s may still be running: %w", id, err)
		}
		switch {
		case state == "FINISHED":
			return nil
		case state == "FAILED":
			return fmt.Errorf("job %s has failed; the cause is in Flink's web UI, under the job's exceptions", id)
		case state == "CANCELED":
			return fmt.Errorf("job %s has been cancelled on the cluster", id)
		case state == "RESTARTING" && !restarted:
			restarted = true
			r.Notify("job " + id + " is restarting after a failure; the cause is in Flink's web UI")
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(pause):
		}
	}
}

func jobState(ctx context.Context, session *gateway.Session, id string) (string, error) {
	const idColumn, stateColumn = 0, 2
	jobs, err := collect(ctx, session, "SHOW JOBS")
	if err != nil {
		return "", err
	}
	for _, job := range jobs {
		if len(job) > stateColumn && job[idColumn] == id {
			return job[stateColumn], nil
		}
	}
	return "", errors.New("it is not among the cluster's jobs")
}
