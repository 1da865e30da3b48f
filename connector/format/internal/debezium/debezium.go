// Package debezium holds what Debezium's change events mean, whether they are JSON or Avro.
package debezium

import (
	"errors"
	"fmt"

	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

// Metadata has the keys that tell where an event is from: its ts_ms, and its source's ts_ms, db, schema and table.
var Metadata = []types.Field{
	{Name: "ingestion-timestamp", Type: types.TimestampLTZ(3)},
	{Name: "source.timestamp", Type: types.TimestampLTZ(3)},
	{Name: "source.database", Type: types.String},
	{Name: "source.schema", Type: types.String},
	{Name: "source.table", Type: types.String},
}

const replicaIdentity = "in PostgreSQL, run ALTER TABLE ... REPLICA IDENTITY FULL"

var (
	inserted = []vector.Kind{vector.Insert}
	deleted  = []vector.Kind{vector.Delete}
	updated  = []vector.Kind{vector.UpdateBefore, vector.UpdateAfter}
)

// Kinds returns the rows that an event gives. One that retracts is its "before", and any other its "after".
func Kinds(op []byte, hasBefore, hasAfter, keyed bool) ([]vector.Kind, error) {
	inserts, updates, deletes := string(op) == "c" || string(op) == "r", string(op) == "u", string(op) == "d"
	switch {
	case !inserts && !updates && !deletes:
		return nil, fmt.Errorf("the operation %s cannot be applied; only c, r, u and d can", text.Excerpt(op))
	case !deletes && !hasAfter:
		return nil, errors.New(`the change has no "after"`)
	case deletes && !hasBefore:
		return nil, errors.New(`the delete has no "before" to say which row it is; ` + replicaIdentity)
	case updates && !hasBefore && !keyed:
		return nil, errors.New(`the update has no "before"; declare the table's PRIMARY KEY or, ` + replicaIdentity)
	case inserts:
		return inserted, nil
	case deletes:
		return deleted, nil
	case !hasBefore:
		return updated[1:], nil
	default:
		return updated, nil
	}
}

// Unavailable is what Debezium writes for a long value that an update left as it was.
const Unavailable = "__debezium_unavailable_value"

// LeftOut is the fault of a column whose value is Unavailable, and cannot be found elsewhere.
func LeftOut(column string) error {
	return fmt.Errorf("column %s: the change leaves its value out as %s; declare the table's PRIMARY KEY or, %s",
		column, Unavailable, replicaIdentity)
}

// TimeCount is a logical type that counts units since midnight or since 1970.
type TimeCount struct {
	OfDay bool
	// A count is multiplied by Micros, and divided by PerMicro.
	Micros, PerMicro int64
}

// DayCount counts days since 1970.
var DayCount = TimeCount{false, types.Day, 1}

// TimeCounts has the counts by their names in Kafka Connect's schemas.
var TimeCounts = map[string]TimeCount{
	"io.debezium.time.Date":                   DayCount,
	"io.debezium.time.Time":                   {true, types.Millisecond, 1},
	"io.debezium.time.MicroTime":              {true, 1, 1},
	"io.debezium.time.NanoTime":               {true, 1, 1000},
	"io.debezium.time.Timestamp":              {false, types.Millisecond, 1},
	"io.debezium.time.MicroTimestamp":         {false, 1, 1},
	"io.debezium.time.NanoTimestamp":          {false, 1, 1000},
	"org.apache.kafka.connect.data.Date":      DayCount,
	"org.apache.kafka.connect.data.Time":      {true, types.Millisecond, 1},
	"org.apache.kafka.connect.data.Timestamp": {false, types.Millisecond, 1},
}

// Range returns the least and the greatest count, once it has been divided by PerMicro.
func (c TimeCount) Range() (least, greatest int64) {
	if c.OfDay {
		return 0, types.Day/c.Micros - 1
	}
	return types.MinTimestamp / c.Micros, types.MaxTimestamp / c.Micros
}
