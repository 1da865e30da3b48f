package json

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/connector/format/internal/debezium"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// This file has the values that a Debezium event does not know.

// unavailableSpellings has the placeholder as text, as bytes, as an array of text or of integers, and as a map.
var unavailableSpellings = []string{
	strconv.Quote(debezium.Unavailable),
	strconv.Quote(base64.StdEncoding.EncodeToString([]byte(debezium.Unavailable))),
	fmt.Sprintf("[%q]", debezium.Unavailable),
	strings.ReplaceAll(fmt.Sprintf("%d", []byte(debezium.Unavailable)), " ", ","),
	fmt.Sprintf("{%q:%[1]q}", debezium.Unavailable),
	strconv.Quote(fmt.Sprintf("{%q:%[1]q}", debezium.Unavailable)),
}

func isUnavailable(value []byte) bool {
	return len(value) > len(debezium.Unavailable) &&
		slices.ContainsFunc(unavailableSpellings, func(spelling string) bool { return string(value) == spelling })
}

// findUnchanged returns, for each column, the rows whose value is unavailable. Where an update's "before" has
// the value, that is taken instead.
func (d *debeziumDecoder) findUnchanged(f *finder, data []byte, kinds []vector.Kind, block *format.Block) [][]int {
	unchanged := make([][]int, len(f.columns))
	for i, c := range f.columns {
		if c.t.Storage() != types.StoreBytes {
			continue
		}
		for row, kind := range kinds {
			cell := &f.row(row)[i]
			if !isUnavailable(cell.Of(data)) || kind.Retracts() && d.keyed {
				continue
			}
			var before []byte
			if kind == vector.UpdateAfter && row > 0 && kinds[row-1] == vector.UpdateBefore {
				before = withoutNull(data, f.row(row - 1)[i]).Of(data)
			}
			switch {
			case len(before) > len(`""`) && !isUnavailable(before):
				*cell = f.row(row - 1)[i]
			case d.keyed && !d.isKey[i]:
				*cell, unchanged[i] = format.Span{}, append(unchanged[i], row)
			default:
				block.Refuse(block.Spans[row], debezium.LeftOut(c.path).Error())
			}
		}
	}
	return unchanged
}

// dropFillers forgets all but the key of each retraction. Debezium fills the other fields with nulls, zeros or
// empty text, which need not be values of the declared types.
func (d *debeziumDecoder) dropFillers(f *finder, kinds []vector.Kind) {
	for row, kind := range kinds {
		if !kind.Retracts() {
			continue
		}
		for i, isKey := range d.isKey {
			if !isKey {
				f.row(row)[i] = format.Span{}
			}
		}
	}
}

// withUnchanged returns a column with connector.Unchanged in the given rows, which ascend.
func withUnchanged(column *vector.Vector, rows []int) *vector.Vector {
	if len(rows) == 0 {
		return column
	}
	result, from := column.Empty(column.Len()), 0
	for _, row := range rows {
		result.AppendRange(column, from, row)
		result.AppendBytes([]byte(connector.Unchanged))
		from = row + 1
	}
	result.AppendRange(column, from, column.Len())
	return result
}
