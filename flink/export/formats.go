package export

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/connector/format/protobuf"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
)

// columnHolding returns a stored column that has, at any depth, a type that passes a test.
func (d *definition) columnHolding(test func(types.Type) bool) (column types.Field, found bool) {
	fields := d.table.Layout().Fields
	if at := slices.IndexFunc(fields, func(f types.Field) bool { return f.Type.Holds(test) }); at >= 0 {
		return fields[at], true
	}
	return column, false
}

func isInstant(t types.Type) bool { return t.Kind == types.KindTimestampLTZ }

// checkAvro refuses what none of Flink's Avro formats can do, and instants unless they are allowed.
func (d *definition) checkAvro(with *withClause, prefix string, allowsInstants bool) {
	if strings.EqualFold(with.take(prefix+"ignore-parse-errors"), "true") {
		d.refuse("Flink cannot skip unreadable records of Avro, as %s does", d.table.Name).
			WithHint("remove '%signore-parse-errors'", prefix)
	}
	// Flink takes a count of microseconds for milliseconds.
	isFine := func(t types.Type) bool { return (t.IsTimestamp() || t.Kind == types.KindTime) && t.Precision > 3 }
	if column, found := d.columnHolding(isFine); found {
		d.refuse("Flink's Avro has no times finer than a millisecond, and %s.%s is %s", d.table.Name, column.Name,
			column.Type).WithHint("declare it with a precision of 3, or as BIGINT")
	}
	if column, found := d.columnHolding(isInstant); found && !allowsInstants {
		d.refuse("Flink has no TIMESTAMP_LTZ in this format, and %s.%s is %s", d.table.Name, column.Name, column.Type).
			WithHint("declare it TIMESTAMP(3), which is then in UTC")
	}
}

func (d *definition) avroOptions(with *withClause, prefix string, inFiles bool) {
	d.checkAvro(with, prefix, !inFiles)
	if _, found := d.columnHolding(isInstant); found {
		// A message has the same bytes with either mapping.
		with.take(prefix + "timestamp_mapping.legacy")
		with.suggest(prefix+"timestamp_mapping.legacy", "false")
	}
	if _, given := with.get(prefix + "schema"); given {
		d.refuse("Flink derives the schema of 'avro' from the columns, and %s has its own", d.table.Name).
			WithHint("remove '%sschema'", prefix)
	}
	d.warn("%s is Avro, for which Flink needs flink-sql-avro", d.table.Name)
}

func (d *definition) registryOptions(with *withClause, prefix string) {
	d.checkAvro(with, prefix, false)
	with.take(prefix + "connect-timeout")
	if strings.EqualFold(with.take(prefix+"timestamp_mapping.legacy"), "false") && d.isWritten() {
		d.warn("Flink registers each TIMESTAMP of %s as timestamp-millis", d.table.Name)
	}
	if _, given := with.get(prefix + "basic-auth.user-info"); given {
		with.suggest(prefix+"basic-auth.credentials-source", "USER_INFO")
	}
	if _, given := with.get(prefix + "bearer-auth.token"); given {
		with.suggest(prefix+"bearer-auth.credentials-source", "STATIC_TOKEN")
	}
	// Flink has an option only for a store's location, and hands properties on to its client.
	properties := prefix + "properties.schema.registry."
	for _, key := range []string{"ssl.truststore.certificates", "ssl.keystore.key", "ssl.keystore.certificate.chain"} {
		if value := with.take(prefix + key); value != "" {
			with.suggest(properties+key, value)
		}
	}
	for _, store := range []string{"ssl.truststore.", "ssl.keystore."} {
		if slices.ContainsFunc(*with, func(o connector.Option) bool {
			return strings.HasPrefix(o.Key, prefix+store) || strings.HasPrefix(o.Key, properties+store)
		}) {
			with.suggest(properties+store+"type", "PEM")
		}
	}
	if _, given := with.get(prefix + "schema"); d.table.Inferred && !given {
		d.warn("%s has the columns of its subject's schema, and Flink derives a schema of its own from them: "+
			"it cannot read an enum, and registers a new version if it writes", d.table.Name)
	}
	d.warn("%s uses a schema registry, for which Flink needs flink-sql-avro-confluent-registry", d.table.Name)
}

func (d *definition) protobufOptions(with *withClause, prefix string) {
	if with.take(prefix+"url")+with.take(prefix+"schema-registry.url") != "" {
		d.refuse("Flink's 'protobuf' has no schema registry, which %s uses", d.table.Name)
		return
	}
	if strings.EqualFold(with.take(prefix+"read-unset-as-null"), "true") {
		d.refuse("Flink has nothing like the '%sread-unset-as-null' of %s", prefix, d.table.Name).WithHint("remove it")
	}
	column, found := d.columnHolding(func(t types.Type) bool {
		return t.Kind == types.KindDecimal || t.Kind >= types.KindDate && !t.IsNested()
	})
	if found {
		d.refuse("Flink's 'protobuf' has no decimals or times, and %s.%s is %s", d.table.Name, column.Name,
			column.Type).WithHint("declare a Timestamp as ROW<seconds BIGINT, nanos INT>, and a uint64 as BIGINT")
	}
	class, err := protobuf.JavaClass(d.ctx, d.table.Options, prefix)
	if err != nil {
		d.refuse("%v", err)
	}
	for _, key := range []string{"schema-file", "import-path", "message-class-name"} {
		with.take(prefix + key)
	}
	with.suggest(prefix+"message-class-name", class)
	d.warn("%s is Protobuf, for which Flink needs flink-sql-protobuf and a jar with the class %s", d.table.Name, class)
}
