package main

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
)

// Rows at scale 1.
const (
	cartRows = 3_000_000
	postRows = 5_000_000
)

var nestedTables = []table{cartTable, {
	name: "posts", columns: "id BIGINT, tags STRING, ts TIMESTAMP(3)", time: "ts", write: writePosts,
}}

// writePosts gives a post from one to six tags, with a space between them.
func writePosts(out io.Writer, random *rand.Rand, scale float64) {
	for id := range scaled(postRows, scale) {
		tags := make([]string, 1+random.IntN(6))
		for i := range tags {
			tags[i] = fmt.Sprint("tag", random.IntN(1000))
		}
		fmt.Fprintf(out, "%d,%s,%s\n", id, strings.Join(tags, " "), eventTime(id, 0))
	}
}

var cartTable = table{
	name: "carts", time: "ts", format: "json", write: writeCarts,
	columns:       "id BIGINT, items ARRAY<ROW<sku STRING, quantity INT, cents BIGINT>>, ts TIMESTAMP(3)",
	duckDBColumns: "id: 'BIGINT', items: 'STRUCT(sku STRING, quantity INT, cents BIGINT)[]', ts: 'TIMESTAMP'",
}

// writeCarts gives a cart from none to eight items.
func writeCarts(out io.Writer, random *rand.Rand, scale float64) {
	for id := range scaled(cartRows, scale) {
		items := make([]string, random.IntN(9))
		for i := range items {
			items[i] = fmt.Sprintf(`{"sku":"sku-%d","quantity":%d,"cents":%d}`,
				random.IntN(100_000), 1+random.IntN(4), random.IntN(20_000))
		}
		fmt.Fprintf(out, `{"id":%d,"items":[%s],"ts":"%s"}`+"\n", id, strings.Join(items, ","), eventTime(id, 0))
	}
}

// eventKinds are the tables that Nexmark defines as views of one stream, in the order of their event_type.
var eventKinds = nexmarkTables[:3]

// eventTable is that stream. An event has a ROW for each kind, of which all but its own are NULL.
func eventTable() table {
	t := table{
		name: "events", time: "ts", format: "json", write: writeEvents,
		columns: "event_type INT", duckDBColumns: "event_type: 'INT'",
	}
	for number, kind := range eventKinds {
		t.columns += fmt.Sprintf(", %s ROW<%s>", kind.name, kind.columns)
		t.duckDBColumns += fmt.Sprintf(", %s: 'STRUCT(%s)'", kind.name, strings.ReplaceAll(kind.columns, "(3)", ""))
		var fields []string
		for _, column := range columnDefinition.FindAllStringSubmatch(kind.columns, -1) {
			fields = append(fields, fmt.Sprintf("e.%s.%s AS %[2]s", kind.name, column[1]))
		}
		view := fmt.Sprintf("CREATE VIEW IF NOT EXISTS %s AS SELECT %s FROM events e WHERE event_type = %d;\n",
			kind.name, strings.Join(fields, ", "), number)
		t.duckDBViews += view
		t.views += strings.Replace(view, "e."+kind.name+".ts AS ts", "ts", 1)
	}
	t.columns += ", ts AS CASE WHEN event_type = 0 THEN person.ts WHEN event_type = 1 THEN auction.ts ELSE bid.ts END"
	return t
}

func writeEvents(out io.Writer, random *rand.Rand, scale float64) {
	writers := []func(io.Writer, *rand.Rand, int){writePerson, writeAuction, writeBid}
	var columns [][][]string
	for _, kind := range eventKinds {
		columns = append(columns, columnDefinition.FindAllStringSubmatch(kind.columns, -1))
	}
	var line bytes.Buffer
	for event := range scaled(nexmarkEvents, scale) {
		number := min((event%epochEvents+auctionsPerEpoch-1)/auctionsPerEpoch, 2)
		line.Reset()
		writers[number](&line, random, event)
		members := strings.Split(strings.TrimSpace(line.String()), ",")
		for i, column := range columns[number] {
			if column[2] != "BIGINT" {
				members[i] = `"` + members[i] + `"`
			}
			members[i] = `"` + column[1] + `":` + members[i]
		}
		fmt.Fprintf(out, `{"event_type":%d,"%s":{%s}}`+"\n",
			number, eventKinds[number].name, strings.Join(members, ","))
	}
}

// tablesOf returns the tables that a query reads.
func (l *lab) tablesOf(sql string) []table {
	all := slices.Concat(shopTables, nexmarkTables, multiwayTables, nestedTables, rangeTables)
	tables := slices.DeleteFunc(all, func(t table) bool {
		return !regexp.MustCompile(`(FROM|JOIN|TABLE) ` + t.name + `\b`).MatchString(sql)
	})
	if !l.nestedEvents {
		return tables
	}
	return append(slices.DeleteFunc(tables, func(t table) bool {
		return slices.ContainsFunc(eventKinds, func(kind table) bool { return kind.name == t.name })
	}), eventTable())
}

// nexmarkNested runs Nexmark's queries over its nested event type, in JSON.
func (l *lab) nexmarkNested() error {
	nested := *l
	nested.nestedEvents = true
	return nested.compare("nexmark")
}
