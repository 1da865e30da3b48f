// Package avro reads and writes Avro: in container files, as bare messages, and as messages that name their schema
// in a registry, plain or as Debezium's change events.
//
// A library checks schemas and spells values as JSON. The binary encoding is read and written here, by functions
// that are compiled from a schema and a table's columns, so that values go straight to and from vectors.
package avro

import (
	"fmt"
	"strings"
	"sync"

	"github.com/twmb/avro"

	"github.com/streamsql/streamsql/connector/format/internal/confluent"
	"github.com/streamsql/streamsql/connector/format/internal/debezium"
	"github.com/streamsql/streamsql/internal/types"
)

type kind uint8

const (
	nullKind kind = iota
	booleanKind
	intKind
	longKind
	floatKind
	doubleKind
	bytesKind
	stringKind
	fixedKind
	enumKind
	arrayKind
	mapKind
	recordKind
	unionKind
)

var kindNames = [...]string{
	"null", "boolean", "int", "long", "float", "double", "bytes", "string", "fixed", "enum", "array", "map", "record",
	"union",
}

// node is a type in a schema. References have been resolved, so nodes may form cycles.
type node struct {
	kind kind
	*avro.SchemaNode
	// parts are the types of a record's fields, a union's branches, or the one type of a collection's values.
	parts []*node
	// weight is how many nodes there are from here down, with each cycle cut.
	weight int
	// codec is the library's reader of this type alone.
	codec func() (*avro.Schema, error)
}

// schema is the type of a file's records or of a topic's messages.
type schema struct {
	root *node
	// text is as it was given.
	text   string
	parsed *avro.Schema
}

// A few names that each refer twice to the one before describe more values than there are atoms.
const mostWeight = 1 << 18

var laxNames = avro.WithLaxNames(nil)

func parseSchema(text string, imports ...confluent.Import) (*schema, error) {
	var names avro.SchemaCache
	for _, other := range imports {
		if _, err := names.Parse(other.Text, laxNames); err != nil {
			return nil, fmt.Errorf("the Avro schema %q is not valid: %w", other.Name, err)
		}
	}
	parsed, err := names.Parse(text, laxNames)
	if err != nil {
		return nil, fmt.Errorf("the Avro schema is not valid: %w", err)
	}
	root, err := linker{}.link(parsed.Root(), "")
	if err != nil {
		return nil, err
	}
	return &schema{root: root, text: text, parsed: parsed}, nil
}

func parseRegistered(registered confluent.Schema) (*schema, error) {
	if err := registered.Check(confluent.Avro); err != nil {
		return nil, err
	}
	return parseSchema(registered.Text, registered.Imports...)
}

// linker has the named types so far, by their full names.
type linker map[string]*node

func (l linker) link(source *avro.SchemaNode, namespace string) (*node, error) {
	n := &node{SchemaNode: source, weight: 1}
	n.codec = sync.OnceValues(func() (*avro.Schema, error) { return source.Schema(laxNames) })
	var known bool
	n.kind, known = kindOf(source.Type)
	if !known {
		return l.find(source.Type, namespace)
	}
	if n.kind == recordKind || n.kind == enumKind || n.kind == fixedKind {
		namespace = source.Namespace
		name := source.Name
		if dot := strings.LastIndexByte(name, '.'); dot >= 0 {
			namespace, name = name[:dot], name[dot+1:]
		}
		l[strings.TrimPrefix(namespace+"."+name, ".")] = n
	}
	weight := 1
	for _, part := range partsOf(n) {
		linked, err := l.link(part, namespace)
		if err != nil {
			return nil, err
		}
		n.parts, weight = append(n.parts, linked), weight+linked.weight
		if weight > mostWeight {
			return nil, fmt.Errorf("the Avro schema has more than %d parts, which is the limit", mostWeight)
		}
	}
	n.weight = weight
	return n, nil
}

func kindOf(name string) (kind, bool) {
	for k, known := range kindNames {
		if name == known {
			return kind(k), true
		}
	}
	return recordKind, name == "error"
}

func (l linker) find(name, namespace string) (*node, error) {
	for _, full := range []string{namespace + "." + name, strings.TrimPrefix(name, ".")} {
		if n := l[full]; n != nil {
			return n, nil
		}
	}
	return nil, fmt.Errorf("the Avro schema does not define %q", name)
}

func partsOf(n *node) (parts []*avro.SchemaNode) {
	switch n.kind {
	case arrayKind:
		parts = append(parts, n.Items)
	case mapKind:
		parts = append(parts, n.Values)
	case recordKind:
		for i := range n.Fields {
			parts = append(parts, &n.Fields[i].Type)
		}
	case unionKind:
		for i := range n.Branches {
			parts = append(parts, &n.Branches[i])
		}
	}
	return parts
}

// String names a type in a message.
func (n *node) String() string {
	if n.kind != unionKind {
		return strings.TrimSpace(kindNames[n.kind] + " " + n.LogicalType)
	}
	names := make([]string, len(n.parts))
	for i, branch := range n.parts {
		names[i] = branch.String()
	}
	return strings.Join(names, " or ")
}

// bare returns the other branch of a union of null and one type, and else n itself, which may be nil.
func (n *node) bare() *node {
	if n == nil || n.kind != unionKind {
		return n
	}
	if present := n.present(); len(present) == 1 {
		return present[0]
	}
	return n
}

// present returns the branches of a union that are not null.
func (n *node) present() (branches []*node) {
	for _, branch := range n.parts {
		if branch.kind != nullKind {
			branches = append(branches, branch)
		}
	}
	return branches
}

func (n *node) fieldNames() []string {
	names := make([]string, len(n.Fields))
	for i, field := range n.Fields {
		names[i] = field.Name
	}
	return names
}

// encodedDefault returns the default of one of a record's fields, in the binary encoding.
func (n *node) encodedDefault(field int) ([]byte, error) {
	codec, err := n.parts[field].codec()
	if err != nil {
		return nil, err
	}
	return codec.Encode(n.Fields[field].Default)
}

// connectName is the name of the logical type that Kafka Connect had.
func (n *node) connectName() string {
	name, _ := n.Props["connect.name"].(string)
	return name
}

func (n *node) isDecimal() bool {
	return n.LogicalType == "decimal" && (n.kind == bytesKind || n.kind == fixedKind) && n.Precision > 0
}

// isVariableDecimal is true of the record in which Debezium puts a number with a scale of its own.
func (n *node) isVariableDecimal() bool {
	return n.kind == recordKind && strings.HasSuffix(n.Name, "VariableScaleDecimal") && len(n.parts) == 2 &&
		n.parts[0].kind == intKind && n.parts[1].kind == bytesKind
}

var (
	millisOfDay = debezium.TimeCount{OfDay: true, Micros: types.Millisecond, PerMicro: 1}
	microsOfDay = debezium.TimeCount{OfDay: true, Micros: 1, PerMicro: 1}
	millis      = debezium.TimeCount{Micros: types.Millisecond, PerMicro: 1}
	micros      = debezium.TimeCount{Micros: 1, PerMicro: 1}
	nanos       = debezium.TimeCount{Micros: 1, PerMicro: 1000}
)

// timeCount returns what an int or a long counts, or the zero value if the schema does not say.
func (n *node) timeCount() debezium.TimeCount {
	if n.kind != intKind && n.kind != longKind {
		return debezium.TimeCount{}
	}
	switch strings.TrimPrefix(n.LogicalType, "local-") {
	case "date":
		return debezium.DayCount
	case "time-millis":
		return millisOfDay
	case "time-micros":
		return microsOfDay
	case "timestamp-millis":
		return millis
	case "timestamp-micros":
		return micros
	case "timestamp-nanos":
		return nanos
	default:
		return debezium.TimeCounts[n.connectName()]
	}
}

// timeCountFor returns how an int or a long holds a column's times, or the zero value if the column takes it for a
// number. Where the schema does not say, that is as in the schema that Flink derives from the column.
func (n *node) timeCountFor(t types.Type) debezium.TimeCount {
	count := n.timeCount()
	switch {
	case t.IsNumeric(), n.kind != intKind && n.kind != longKind:
		return debezium.TimeCount{}
	case count != debezium.TimeCount{}:
		return count
	case t.Kind == types.KindDate && n.kind == intKind:
		return debezium.DayCount
	case t.Kind == types.KindTime && n.kind == intKind:
		return millisOfDay
	case t.Kind == types.KindTime:
		return microsOfDay
	case t.IsTimestamp() && n.kind == longKind && t.Precision <= 3:
		return millis
	case t.IsTimestamp() && n.kind == longKind:
		return micros
	default:
		return debezium.TimeCount{}
	}
}
