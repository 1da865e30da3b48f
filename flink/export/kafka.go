package export

import (
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/connector"
)

const startupMode = "scan.startup.mode"

// kafkaOptions spells out the defaults that differ from Flink's.
func (d *definition) kafkaOptions(with *withClause, traits connector.Traits) {
	for i, option := range *with {
		switch option.Key {
		case "properties.isolation.level", "properties.auto.offset.reset", "properties.compression.type":
			(*with)[i].Value = strings.ToLower(option.Value) // Java's client knows no other spelling
		}
	}
	if traits.Name == "upsert-kafka" {
		d.upsertStart(with)
	} else {
		if _, hasGroup := with.get("properties.group.id"); hasGroup {
			with.suggest("properties.auto.offset.reset", "earliest")
		} else {
			with.suggest(startupMode, "earliest-offset")
		}
		d.keyed = d.keyed && traits.Gives != connector.AppendOnly // Flink refuses a key that nothing enforces
	}
	with.suggest("properties.isolation.level", "read_committed")
	if guarantee, _ := with.get("sink.delivery-guarantee"); strings.EqualFold(guarantee, "exactly-once") {
		// Flink requires a prefix, and its default timeout is longer than brokers allow.
		with.suggest("sink.transactional-id-prefix", "streamsql-"+d.table.Name)
		with.suggest("properties.transaction.timeout.ms", "900000")
	}
	if _, ok := with.get("properties.sasl.jaas.config"); ok {
		with.suggest("properties.sasl.mechanism", "PLAIN")
	}
	for _, store := range []string{"properties.ssl.truststore.", "properties.ssl.keystore."} {
		if slices.ContainsFunc(*with, func(o connector.Option) bool { return strings.HasPrefix(o.Key, store) }) {
			with.suggest(store+"type", "PEM")
		}
	}
}

// upsertStart removes the start of an upsert-kafka table, for which Flink has no option.
func (d *definition) upsertStart(with *withClause) {
	if mode := with.take(startupMode); mode != "" && !strings.EqualFold(mode, "earliest-offset") {
		d.refuse("Flink reads upsert-kafka from its earliest offset, and %s starts at '%s'", d.table.Name, mode).
			WithHint("remove '%s'", startupMode)
	}
}
