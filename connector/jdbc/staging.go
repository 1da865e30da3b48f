package jdbc

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// stagingTable has the batches of changes that exactly-once sinks have written and not yet applied. Its layout
// is part of the storage format: a batch is, for each change, its kind as a byte and then its encoded row.
const stagingTable = "streamsql_staged"

// stagingPosition is what a checkpoint holds of the sink.
type stagingPosition struct {
	// Writer tells this job's batches from those of others.
	Writer string `json:"writer"`
	// Batches is the number of the last batch that the checkpoint covers.
	Batches int64 `json:"batches"`
	// Columns spells the types in which those batches are encoded.
	Columns string `json:"columns"`
}

// stagingSink writes each row once without prepared transactions, which PostgreSQL has switched off by default.
// Changes wait in the staging table until their checkpoint is durable. One transaction then applies them and
// deletes them from there, so every step can be repeated.
type stagingSink struct {
	buffer
	// position has the last batch that has been staged.
	position          stagingPosition
	prepared, applied int64
}

func openStagingSink(ctx context.Context, b buffer, request connector.WriteRequest) (connector.Sink, error) {
	columns := types.Row(request.Fields...).String()
	s := &stagingSink{buffer: b, position: stagingPosition{Writer: rand.Text(), Columns: columns}}
	if len(request.Resume) > 0 {
		if err := json.Unmarshal(request.Resume, &s.position); err != nil {
			return nil, fmt.Errorf("the checkpoint's position is unreadable: %w", err)
		}
	}
	s.prepared = s.position.Batches
	err := s.client.retry(ctx, func(open session) error {
		if err := s.createTable(ctx, open); err != nil {
			return err
		}
		if err := s.applyPrepared(ctx, open, s.position.Columns == columns); err != nil {
			return err
		}
		return open.exec(ctx, s.ownBatches("DELETE", math.MaxInt64))
	})
	s.position.Columns, s.applied = columns, s.prepared
	return s, err
}

func (s *stagingSink) createTable(ctx context.Context, open session) error {
	if _, err := open.describe(ctx, "SELECT * FROM "+stagingTable+" WHERE 1 = 0"); err == nil || isPassing(err) {
		return err
	}
	creation := "CREATE TABLE IF NOT EXISTS " + stagingTable + " (writer varchar(32), batch bigint, changes " +
		s.writer.dialect.bytesType() + ", PRIMARY KEY (writer, batch))"
	if err := s.run(ctx, open, creation); err != nil {
		return fmt.Errorf("exactly-once needs a table of its own, which %s would make: %w", creation, err)
	}
	return nil
}

// ownBatches returns a statement, such as a DELETE, about this sink's batches up to some number.
func (s *stagingSink) ownBatches(verb string, last int64) *statement {
	command := newStatement(s.writer.dialect, verb, " FROM ", stagingTable, " WHERE writer = ")
	command.bindValue(types.String, types.Value{Bytes: s.position.Writer})
	command.add(" AND batch <= ", strconv.FormatInt(last, 10))
	return command
}

func (s *stagingSink) stager(ctx context.Context) vector.Emit {
	return func(changes *vector.Batch) error {
		var encoded []byte
		for row := range changes.Len {
			encoded = vector.AppendRow(append(encoded, byte(changes.Kind(row))), changes.Columns, row)
		}
		s.position.Batches++
		command := newStatement(s.writer.dialect, "INSERT INTO ", stagingTable, " VALUES (")
		command.bindValue(types.String, types.Value{Bytes: s.position.Writer})
		command.add(", ", strconv.FormatInt(s.position.Batches, 10), ", ")
		command.bindValue(types.Bytes, types.Value{Bytes: string(encoded)})
		command.add(")", s.writer.dialect.onConflict([]string{"writer", "batch"}, []string{"changes"}))
		return s.client.retry(ctx, func(open session) error { return open.exec(ctx, command) })
	}
}

func (s *stagingSink) Write(ctx context.Context, changes *vector.Batch) error {
	return s.add(changes, s.stager(ctx))
}

// Flush does nothing, since no row may be seen before its checkpoint.
func (*stagingSink) Flush(context.Context) error { return nil }

func (s *stagingSink) Prepare(ctx context.Context, _ bool) ([]byte, error) {
	if err := s.drain(s.stager(ctx)); err != nil {
		return nil, err
	}
	s.prepared = s.position.Batches
	return json.Marshal(s.position)
}

func (s *stagingSink) Commit(ctx context.Context) error {
	if s.applied == s.prepared {
		return nil
	}
	err := s.client.retry(ctx, func(open session) error { return s.applyPrepared(ctx, open, true) })
	s.applied = s.prepared
	return err
}

// applyPrepared moves the prepared batches that are still staged into the table. Each is locked first, since
// the server may still be committing them for a process that has been killed.
func (s *stagingSink) applyPrepared(ctx context.Context, open session, readable bool) error {
	if err := s.run(ctx, open, "BEGIN"); err != nil {
		return err
	}
	for {
		number, changes, err := s.oldestPrepared(ctx, open)
		switch {
		case err != nil:
			return err
		case number == 0:
			return s.run(ctx, open, "COMMIT")
		case !readable:
			return lasting(errors.New("the job has rows to publish from before its columns changed; " +
				"run it once as it was"))
		}
		if err := s.writer.apply(ctx, open, s.decode(changes)); err != nil {
			return err
		}
		if err := open.exec(ctx, s.ownBatches("DELETE", number)); err != nil {
			return err
		}
	}
}

// oldestPrepared returns the number 0 if no prepared batch is staged.
func (s *stagingSink) oldestPrepared(ctx context.Context, open session) (number int64, changes []byte, err error) {
	described, err := open.describe(ctx, "SELECT changes FROM "+stagingTable+" WHERE 1 = 0")
	if err != nil {
		return 0, nil, err
	}
	query := s.ownBatches("SELECT batch, changes", s.prepared)
	query.add(" ORDER BY batch LIMIT 1 FOR UPDATE")
	err = open.query(ctx, query, func(row [][]byte) (err error) {
		value := vector.New(types.Bytes, 1)
		number, err = strconv.ParseInt(string(row[0]), 10, 64)
		if err != nil || !described[0].newParser(types.Bytes, nil)(value, row[1]) {
			return lasting(errors.New("a row of " + stagingTable + " is damaged"))
		}
		changes = value.Bytes(0)
		return nil
	})
	return number, changes, err
}

func (s *stagingSink) decode(encoded []byte) *vector.Batch {
	changes := vector.NewBatch(s.columns, 0)
	for len(encoded) > 0 {
		kind := vector.Kind(encoded[0])
		encoded = vector.DecodeRow(changes.Columns, encoded[1:])
		changes.EndRow(kind)
	}
	return changes
}

// Close leaves the batches of a job that can resume, which discards those that no checkpoint covers.
func (s *stagingSink) Close(resumable bool) error {
	defer s.client.close()
	if resumable || s.applied == s.position.Batches {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.Background(), planningPatience)
	defer cancel()
	return s.client.explain(s.client.once(ctx, func(open session) error {
		return open.exec(ctx, s.ownBatches("DELETE", math.MaxInt64))
	}))
}
