package source

import (
	"slices"
	"strconv"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// locator fills a reading's column schema.Place for the rows that Config.Located picks. It is safe for
// concurrent use. A reading without that column has none.
type locator struct {
	picks *expr.Program
	// inputs are the places in a chunk of the columns that picks reads, and output is that of schema.Place.
	inputs []int
	output int
	stored bool
}

// newLocator adds to the reading the columns that the pick reads.
func (r *reading) newLocator() (*locator, error) {
	l := &locator{output: slices.Index(r.ordinals, schema.Place), stored: r.table.Kind != schema.External}
	if l.output < 0 {
		return nil, nil
	}
	layout := expr.Columns(r.sources.Located.Condition)
	for _, column := range layout {
		l.inputs = append(l.inputs, r.want([]int{int(column.ID)})...)
	}
	var err error
	l.picks, err = expr.Compile(r.sources.Located.Condition, layout, r.sources.Functions)
	return l, err
}

// locate completes a chunk of a shard, which nothing has seen yet.
func (l *locator) locate(c *chunk, shardName string) error {
	if l == nil {
		return nil
	}
	picked, err := l.picks.Select(c.Rows.WithColumns(c.Rows.Pick(l.inputs)))
	if err != nil || len(picked) == 0 {
		return err
	}
	places := vector.New(types.String, c.Rows.Len)
	for row := range c.Rows.Len {
		if len(picked) == 0 || int(picked[0]) != row {
			places.AppendNull()
			continue
		}
		picked = picked[1:]
		if record := c.Origin.Record(row); l.stored {
			places.AppendBytes(strconv.AppendInt([]byte("row "), record.Line, 10))
		} else {
			places.AppendBytes([]byte(record.Place(shardName)))
		}
	}
	c.Rows.Columns[l.output] = places
	return nil
}

// placeOf returns the place of a chunk's row if it is picked, and otherwise the empty text.
func (l *locator) placeOf(c *chunk, row int) string {
	if l == nil {
		return ""
	}
	return string(c.Rows.Columns[l.output].Bytes(row))
}

// shape makes a chunk of a shard's records.
func (r *reading) shape(records *connector.Chunk, shardName string) (*chunk, error) {
	shaped, err := r.shaper.shape(records)
	if err != nil {
		return nil, err
	}
	return shaped, r.locator.locate(shaped, shardName)
}
