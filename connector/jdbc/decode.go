package jdbc

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// selection is the columns of a table that a query reads.
type selection struct {
	dialect dialect
	remote  remoteTable
	request connector.ReadRequest
	// columns has one for each wanted field.
	columns []boundColumn
	parsers []text.Parser
}

func (t *table) newSelection(ctx context.Context, s session, request connector.ReadRequest) (*selection, error) {
	remote, err := t.describe(ctx, s)
	if err != nil {
		return nil, err
	}
	selected := &selection{dialect: t.server.dialect, remote: remote, request: request}
	selected.columns, err = remote.bind(pick(request.Fields, request.Wanted))
	for _, c := range selected.columns {
		selected.parsers = append(selected.parsers, c.newParser(c.declared, request.TimeZone))
	}
	return selected, err
}

func (s *selection) statement() *statement {
	list := strings.Join(quotedNames(s.dialect, s.columns), ", ")
	return newStatement(s.dialect, "SELECT ", cmp.Or(list, "1"), " FROM ", s.remote.name)
}

func (s *selection) newBatch() *vector.Batch {
	return vector.NewBatch(types.Of(pick(s.request.Fields, s.request.Wanted)), 0)
}

// appendRow adds a row of the statement's result to a batch.
func (s *selection) appendRow(rows *vector.Batch, row [][]byte) error {
	var size int64
	for i, parse := range s.parsers {
		size += int64(len(row[i]))
		switch {
		case row[i] == nil:
			rows.Columns[i].AppendNull()
		case size > s.request.MemoryLimit/8:
			return lasting(fmt.Errorf("a row of %s takes more than an eighth of --memory", s.remote.name))
		case !parse(rows.Columns[i], row[i]):
			return lasting(fmt.Errorf(
				"column %s of %s holds a value that %s cannot: %s; declare it with another type, "+
					"such as STRING", s.columns[i].name, s.remote.name, s.columns[i].declared, text.Excerpt(row[i])))
		}
	}
	rows.EndRow(vector.Insert)
	return nil
}
