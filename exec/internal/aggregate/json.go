package aggregate

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/plan"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// jsonText writes as JSON what another accumulator has gathered: an array's elements in their order, or the
// multiset of an object's members, which is in order of key.
type jsonText struct {
	restartable
	call plan.AggregateCall
	// gathered is the type of the other's result.
	gathered types.Type
}

func newJSONText(c plan.AggregateCall) *jsonText {
	switch {
	case c.Func == plan.JSONObjectAgg:
		return &jsonText{restartable: &bag{call: c}, call: c, gathered: types.Multiset(c.Arg.Of)}
	case c.Sorted:
		return &jsonText{restartable: &bag{call: c}, call: c, gathered: types.Array(c.Arg.Of.Fields[1].Type)}
	default:
		return &jsonText{restartable: &array{}, call: c, gathered: types.Array(c.Arg.Of)}
	}
}

func (j *jsonText) appendResult(out *vector.Vector, group int32) (err error) {
	gathered := vector.New(j.gathered, 1)
	if err := j.restartable.appendResult(gathered, group); err != nil {
		return err
	}
	if j.call.Func == plan.JSONObjectAgg {
		out.Data, err = j.appendObject(out.Data, gathered.Fields[0], gathered.Fields[1].Ints)
	} else {
		out.Data = j.appendArray(out.Data, gathered.Fields[0])
	}
	out.EndBytes()
	return err
}

func (j *jsonText) appendArray(dst []byte, elements *vector.Vector) []byte {
	dst = append(dst, '[')
	for i := range elements.Len() {
		dst = append(j.appendValue(dst, j.gathered.Element(), elements, i), ',')
	}
	return append(bytes.TrimSuffix(dst, []byte(",")), ']')
}

func (j *jsonText) appendObject(dst []byte, members *vector.Vector, counts []int64) ([]byte, error) {
	keys, values, previous := members.Fields[0], members.Fields[1], -1
	dst = append(dst, '{')
	for i, count := range counts {
		switch {
		case keys.IsNull(i):
			return dst, diag.DataException.Wrap(errors.New("a key of JSON_OBJECTAGG is NULL"))
		case values.IsNull(i) && !j.call.KeepsNulls:
			continue
		case count > 1 || previous >= 0 && bytes.Equal(keys.Bytes(previous), keys.Bytes(i)):
			return dst, diag.DataException.Wrap(fmt.Errorf(
				"JSON_OBJECTAGG has been given the key %s twice; group by it first", text.Excerpt(keys.Bytes(i))))
		}
		dst, previous = append(text.AppendJSONString(dst, keys.Bytes(i)), ':'), i
		dst = append(j.appendValue(dst, j.call.Arg.Of.Fields[1].Type, values, i), ',')
	}
	return append(bytes.TrimSuffix(dst, []byte(",")), '}'), nil
}

func (j *jsonText) appendValue(dst []byte, t types.Type, values *vector.Vector, i int) []byte {
	if j.call.IsJSON && !values.IsNull(i) {
		return append(dst, values.Bytes(i)...)
	}
	return expr.AppendJSON(dst, t, values, i, nil)
}
