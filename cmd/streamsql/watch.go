package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/streamsql/streamsql/engine"
	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/vector"
	"github.com/streamsql/streamsql/sql"
)

// watch is a cursor that the shell fetches from after every statement.
type watch struct {
	number int
	query  string
}

func (w watch) cursor() string { return "watch$" + strconv.Itoa(w.number) }

func (w watch) String() string { return fmt.Sprintf("watch %d: %s", w.number, sql.Redact(w.query)) }

func (s *shell) watch(ctx context.Context, query string) error {
	if query == "" {
		for _, w := range s.watches {
			s.screen.note(w.String())
		}
		if len(s.watches) == 0 {
			s.screen.note("nothing is watched; write .watch SELECT ...")
		}
		return nil
	}
	w := watch{number: s.watched + 1, query: query}
	declare := "DECLARE " + w.cursor() + " CURSOR FOR "
	if err := s.exec(ctx, declare+query, nil); err != nil {
		if located, ok := errors.AsType[*diag.Error](err); ok && located.Pos.Offset() >= len(declare) {
			located.Pos -= diag.Pos(len(declare))
			located.Locate(sql.Redact(query))
		}
		return err
	}
	s.watches, s.watched = append(s.watches, w), w.number
	s.screen.note(fmt.Sprintf("watching; .unwatch %d stops it", w.number))
	s.showWatches(ctx)
	return nil
}

func (s *shell) unwatch(ctx context.Context, number string) error {
	found := number == ""
	for _, w := range slices.Clone(s.watches) {
		if number == "" || number == strconv.Itoa(w.number) {
			found = true
			s.endWatch(ctx, w)
		}
	}
	if !found {
		return fmt.Errorf("there is no watch %s; .watch lists them", number)
	}
	return nil
}

func (s *shell) endWatch(ctx context.Context, w watch) {
	s.watches = slices.DeleteFunc(s.watches, func(other watch) bool { return other == w })
	if err := s.exec(ctx, "CLOSE "+w.cursor(), nil); err != nil {
		s.screen.report(err)
	}
}

// showWatches shows the changes of each watched query that has any.
func (s *shell) showWatches(ctx context.Context) {
	for _, w := range slices.Clone(s.watches) {
		output := &lazyOutput{Output: s.newOutput(), announce: func() {
			if len(s.watches) > 1 {
				columns, _ := terminalSize(s.screen.stderr)
				s.screen.note(cutTo(w.String(), columns))
			}
		}}
		if err := s.exec(ctx, "FETCH ALL FROM "+w.cursor(), output); err != nil && ctx.Err() == nil {
			s.screen.report(fmt.Errorf("watch %d has ended: %w", w.number, err))
			s.endWatch(ctx, w)
		}
	}
}

// lazyOutput begins its one result with the first row, so that an empty result shows nothing.
type lazyOutput struct {
	engine.Output
	announce func()
	header   engine.Header
	begun    bool
}

func (o *lazyOutput) Begin(header engine.Header) error {
	o.header = header
	return nil
}

func (o *lazyOutput) Write(rows *vector.Batch) error {
	if !o.begun {
		o.begun = true
		o.announce()
		if err := o.Output.Begin(o.header); err != nil {
			return err
		}
	}
	return o.Output.Write(rows)
}

func (o *lazyOutput) Flush() error {
	if !o.begun {
		return nil
	}
	return o.Output.Flush()
}

func (o *lazyOutput) End() error {
	if !o.begun {
		return nil
	}
	return o.Output.End()
}
