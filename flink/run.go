// Package flink runs an exported script on a Flink cluster, through its SQL Gateway.
package flink

import (
	"cmp"
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/flink/export"
	"github.com/streamsql/streamsql/flink/gateway"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

const (
	// cleanupTime is how long Flink is given to cancel what was started, once a run has been cancelled.
	cleanupTime = 30 * time.Second
	// queryGrace is how long a cancelled query is given to tell its job's ID.
	queryGrace = 5 * time.Second
)

// Runner runs scripts, each in a session of its own.
type Runner struct {
	Gateway *gateway.Gateway
	// Output receives the result of each query, and the ID of each job.
	Output engine.Output
	// Notify is told how a job is getting on.
	Notify func(notice string)
	// Detach leaves each job running, and does not wait for it.
	Detach bool
}

// Run runs a script up to its first failure. Cancelling ctx cancels the query or job under way.
func (r *Runner) Run(ctx context.Context, script *export.Exporter) error {
	session, err := r.Gateway.Open(ctx)
	if err != nil {
		return err
	}
	// A session that cannot be closed expires by itself.
	defer func() { _ = cleanUp(ctx, session.Close) }()
	for _, statement := range script.Statements {
		switch statement.Kind {
		case export.Command:
			_, err = collect(ctx, session, statement.SQL)
		case export.Query:
			err = r.query(ctx, session, statement)
		case export.Text:
			err = r.text(ctx, session, statement.SQL)
		case export.Job:
			err = r.job(ctx, session, statement.SQL)
		case export.Wait:
		}
		if err != nil {
			return withoutSecrets(err, script.Secrets)
		}
	}
	return nil
}

// withoutSecrets blanks what Flink has echoed of a table's options.
func withoutSecrets(err error, secrets []string) error {
	if failure, ok := errors.AsType[*gateway.Failure](err); ok {
		for _, secret := range secrets {
			if secret != "" {
				failure.Cause = strings.ReplaceAll(failure.Cause, secret, "***")
			}
		}
	}
	return err
}

// cleanUp does what must be done even if ctx has been cancelled.
func cleanUp(ctx context.Context, action func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), cleanupTime)
	defer cancel()
	return action(ctx)
}

// eachPage runs a statement and closes it. It cancels one whose result is not read to the end.
func eachPage(ctx context.Context, session *gateway.Session, sql string, take func(*gateway.Page) error) error {
	operation, err := session.Submit(ctx, sql)
	if err != nil {
		return err
	}
	// If the operation cannot be closed here, closing the session will do it.
	for {
		page, err := operation.Next(ctx)
		if err == io.EOF { //nolint:errorlint // a lost connection may wrap it
			_ = cleanUp(ctx, operation.Close)
			return nil
		}
		if err == nil {
			err = take(page)
		}
		if err != nil {
			_ = cleanUp(ctx, operation.Cancel)
			return err
		}
	}
}

// collect runs a statement, and returns the values of its short result. Only those that are text are kept.
func collect(ctx context.Context, session *gateway.Session, sql string) (rows [][]string, err error) {
	err = eachPage(ctx, session, sql, func(page *gateway.Page) error {
		for i := range page.Rows.Len {
			var row []string
			for _, value := range page.Rows.Row(i) {
				row = append(row, value.Bytes)
			}
			rows = append(rows, row)
		}
		return nil
	})
	return rows, err
}

func (r *Runner) query(ctx context.Context, session *gateway.Session, query export.Statement) error {
	header := engine.Header{Changelog: query.Changelog, Endless: query.Endless, TimeZone: time.UTC}
	begun := false
	// The result begins as late as it can, so that a query that fails at once shows nothing but its error.
	begin := func() (err error) {
		if !begun {
			err = r.Output.Begin(header)
			begun = err == nil
		}
		return err
	}
	graced, cancel := withGrace(ctx, queryGrace)
	defer cancel()
	var id string
	err := eachPage(graced, session, query.SQL, func(page *gateway.Page) error {
		id = cmp.Or(id, page.JobID)
		if header.Fields == nil {
			header.Fields = page.Fields
		}
		if page.Rows.Len == 0 || ctx.Err() != nil {
			return ctx.Err()
		}
		if !slices.EqualFunc(types.Of(header.Fields), types.Of(page.Fields), types.Type.Equal) {
			return errors.New("the gateway changed the columns of a result")
		}
		if err := begin(); err != nil {
			return err
		}
		if err := r.Output.Write(page.Rows); err != nil || !query.Endless {
			return err
		}
		return r.Output.Flush()
	})
	if _, failed := errors.AsType[*gateway.Failure](err); err == nil {
		err = begin()
	} else if id != "" && !failed {
		// The gateway leaves the job running. A query that ends by itself may have done so already.
		if stopping := stop(ctx, session, id); stopping != nil && query.Endless {
			err = stopping
		}
	}
	if begun {
		err = cmp.Or(err, r.Output.End())
	}
	return err
}

func (r *Runner) text(ctx context.Context, session *gateway.Session, sql string) error {
	rows, err := collect(ctx, session, sql)
	if err != nil {
		return err
	}
	return r.show("plan", strings.Join(slices.Concat(rows...), "\n"))
}

func (r *Runner) show(column, text string) error {
	fields := []types.Field{{Name: column, Type: types.String}}
	if err := r.Output.Begin(engine.Header{Fields: fields, Text: true}); err != nil {
		return err
	}
	lines := vector.NewBatch(types.Of(fields), 0)
	for line := range strings.SplitSeq(strings.TrimRight(text, "\n"), "\n") {
		lines.AppendValues(vector.Insert, []types.Value{{Bytes: line}})
	}
	return cmp.Or(r.Output.Write(lines), r.Output.End())
}

// withGrace returns a context that ends a while after ctx does. A job that has been submitted may start
// all the same, and cannot be stopped until the gateway has told its ID.
func withGrace(ctx context.Context, grace time.Duration) (context.Context, func()) {
	graced, cancel := context.WithCancel(context.WithoutCancel(ctx))
	forget := context.AfterFunc(ctx, func() { time.AfterFunc(grace, cancel) })
	return graced, func() { forget(); cancel() }
}
