package formats_test

import (
	"encoding/json"
	"regexp"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/streamsql/streamsql/connector/internal/connectortest"
	"github.com/streamsql/streamsql/connector/internal/textio"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

func TestJSON(t *testing.T) {
	request := connectortest.Request(fields("id", types.Int, "tags", types.String, "at",
		types.Row(fields("city", types.String)...)))
	first, second := `{"id":1,"tags":["a", "]"],"at":{"city":"Oslo"}}`, `{"at":null,"other":{"id":9},"ID":"2"}`
	clean := []string{`1|["a", "]"]|(Oslo)`, "2|NULL|NULL"}
	check(t, "json", request, []example{
		{"lines", first + "\n" + second + "\n", nil, clean},
		{"blank lines and CRLF", "\r\n" + first + "\r\n \r\n" + second, nil, clean},
		{"CR", first + "\r" + second + "\r", nil, clean},
		{"array", "[" + first + "," + second + "]", nil, clean},
		{"array over lines", " [\n  " + first + ",\n  " + second + "\n]\n", nil, clean},
		{"objects over lines", "{\n" + first[1:] + "\n{\n" + second[1:], nil, clean},
		{"objects in one line", first + second, nil, clean},
		{"objects in one line, spaced", first + " " + second + "\n", nil, clean},
		{"empty array", "[]", nil, nil},
		{"escapes", `{"t\u0061gs":"\ud83d\ude00\n\"\ud83d"}`, nil, []string{"NULL|😀\n\"\uFFFD|NULL"}},
		{"repeated keys", `{"id":1,"id":2,"ID":3}`, nil, []string{"2|NULL|NULL"}},
		{"faults", `{"id":1` + "\n" + `{"id":1.5}` + "\n" + `{"at":3}` + "\n" + `{"id":[1]}` + "\n7\n{}{}\n{'id':1}\n" +
			second, nil, []string{
			"line 1: ...cut short", "line 2: column id...1.5", "line 3: column at...object",
			"line 4: column id...array",
			"line 5: expected a JSON object...", "line 6: ...follows", "line 7: ...not valid", clean[1]}},
		{"fault in an array", "[" + first + ",\n{\"id\":x},\n" + second + "]", nil,
			[]string{clean[0], "line 2: ...not valid", clean[1]}},
		{"array cut short", "[" + first + ",\n{\"id\":", nil, []string{clean[0], "error: input, line 2: ...cut short"}},
		{"missing field", first + "\n" + second, []string{"json.fail-on-missing-field=true"},
			[]string{clean[0], "line 2: field tags is missing..."}},
		{"too deep", `{"x":` + strings.Repeat("[", 2000) + "\n", nil, []string{"line 1: ...more than 1000 deep"}},
	})
}

func TestJSONInference(t *testing.T) {
	checkInferred(t, "json", []example{
		{"types", `{"n":1,"s":"007","at":"2024-01-31T10:00:00Z","r":{"x":1},"l":[1]}` + "\n" +
			`{"n":12e3,"r":{"y":true},"late":null}`, nil, []string{
			"ROW<n DOUBLE, s STRING, at TIMESTAMP_LTZ(3), r ROW<x BIGINT, y BOOLEAN>, l ARRAY<BIGINT>, late STRING>",
			"1|007|2024-01-31 10:00:00.000|(1, NULL)|[1]|NULL", "12000|NULL|NULL|(NULL, true)|NULL|NULL"}},
		{"mixed", `{"v":1}` + "\n" + `{"v":{"a":1}}`, nil, []string{"ROW<v STRING>", "1", `{"a":1}`}},
	})
}

func TestJSONNotices(t *testing.T) {
	declared := fields("user_id", types.Int, "note", types.String)
	checkNotices(t, "json", declared, map[string][]string{
		`{"userId":1,"note":"a"}`:         {`input: column user_id is NULL where the key is spelt "userId"...`},
		`[{"data":{"user_id":1},"ok":1}]`: {`input: its first records have none of the table's columns..."data, ok"`},
		`{"USER_ID":1,"userId":2}`:        nil,
		`{"note":"a","Note":"b"}`:         nil,
	})
}

func TestJSONKeysThatDifferInCase(t *testing.T) {
	const trades = `{"t":1,"T":20,"k":{"q":"a","Q":"b"}}` + "\n" + `{"T":21}`
	checkInferred(t, "json", []example{
		{"in one record", trades, nil,
			[]string{"ROW<t BIGINT, T_1 BIGINT, k ROW<q STRING, Q_1 STRING>>", "1|20|(a, b)", "NULL|21|NULL"}},
		{"never together", `{"e":1}` + "\n" + `{"E":2.5}`, nil, []string{"ROW<e DOUBLE>", "1", "2.5"}},
		{"a key has the suffix", `{"t":1,"T":2,"T_4":3}`, nil,
			[]string{"ROW<t BIGINT, T_5 BIGINT, T_4 BIGINT>", "1|2|3"}},
	})
	request := connectortest.Request(fields("t", types.Int, "T_1", types.Int))
	for wanted, want := range [][]string{{"1", "NULL"}, {"20", "21"}} {
		request.Wanted = []int{wanted}
		reader := textio.NewReader(&trickle{[]string{trades}}, textio.Decoding("input", newFormat(t, "json"), request))
		if got := connectortest.Drain(t.Context(), request.Fields[wanted:][:1], reader); !slices.Equal(got, want) {
			t.Errorf("column %d alone: got %q, want %q", wanted, got, want)
		}
	}
}

func TestJSONIntegersWithExponents(t *testing.T) {
	var examples []example
	for number, want := range map[string]string{
		"1.33e+12": "1330000000000", "1E+3": "1000", "-2.50e1": "-25", "1200e-2": "12", "7.0": "7",
		"9.223372036854775807e18": "9223372036854775807", "9.3e18": "line 1: ...9.3e18",
		"1.25e1": "line 1: ...not a valid", "1e-30": "line 1: ...not a valid", "1e999999999": "line 1: ...not a valid",
	} {
		examples = append(examples, example{number, `{"n":` + number + "}", nil, []string{want}})
	}
	check(t, "json", connectortest.Request(fields("n", types.BigInt)), examples)
}

func TestTimesAsProgramsPrintThem(t *testing.T) {
	const instant = "2024-01-03 09:15:00.000"
	var examples []example
	for printed, want := range map[string]string{
		"03/Jan/2024:10:15:00 +0100":                         instant,
		"[03/Jan/2024:02:15:00 -0700]":                       instant,
		"2024/01/03 09:15:00":                                instant,
		"Wed Jan 03 09:15:00.250000 2024":                    "2024-01-03 09:15:00.250",
		"Wed Jan  3 09:15:00 UTC 2024":                       instant,
		"Wed, 3 Jan 2024 10:15:00 +0100 (CET)":               instant,
		"Wed, 03 Jan 2024 09:15:00 GMT":                      instant,
		"Wed, 03 Jan 2024 04:15 EST":                         instant,
		"2024-01-03 09:15:00 +0000 UTC":                      instant,
		"2024-01-03 14:45:00.000000123 +0530 IST m=+0.00012": instant,
		"Wed Jan  3 09:15:00 CST 2024":                       "line 1: ...needs an offset",
		"31/Feb/2024:10:15:00 +0100":                         "line 1: ...not a valid",
	} {
		examples = append(examples, example{printed, `{"at":"` + printed + `"}`, nil, []string{want}})
	}
	check(t, "json", connectortest.Request(fields("at", types.Timestamp(3))), examples)
}

func TestDebezium(t *testing.T) {
	const events = `{"op":"r","before":null,"after":{"id":1,"n":10}}
{"schema":{},"payload":{"op":"u","before":{"id":1,"n":10},"after":{"id":1,"n":11}}}
{"op":"u","before":null,"after":{"id":1,"n":12}}
{"op":"d","before":{"id":1,"n":null},"after":null}
null
{"schema":null,"payload":null}
{"op":"u","before":{"id":1,"n":1},"after":{"id":1,"n":"x"}}
{"op":"d","before":null}
{"op":"t"}
{"id":1}
`
	want := []string{"1|10", "-U1|10", "+U1|11", "line 3: ...REPLICA IDENTITY FULL", "-D1|NULL",
		"line 7: column n...", "line 8: ...REPLICA IDENTITY FULL", `line 9: the operation "t"...`,
		"line 10: ...not a Debezium"}
	request := connectortest.Request(fields("id", types.Int, "n", types.Int))
	check(t, "debezium-json", request, []example{{"no key", events, nil, want}})
	request.Key, want[1], want[3] = []int{0}, "-U1|NULL", "+U1|12"
	check(t, "debezium-json", request, []example{{"key", events, nil, want}})
}

func TestDebeziumSpellings(t *testing.T) {
	request := connectortest.Request(fields("born", types.Date, "price", types.Decimal(10, 2), "at",
		types.Timestamp(6)))
	created := func(after string) string { return `{"op":"c","after":` + after + "}" }
	check(t, "debezium-json", request, []example{
		{"days", created(`{"born":19753,"price":"2.35"}`), nil, []string{"2024-01-31|2.35|NULL"}},
		{"days before 1970", created(`{"born":-1}`), nil, []string{"1969-12-31|NULL|NULL"}},
		{"too many days", created(`{"born":20240131}`), nil, []string{"line 1: column born...not a valid DATE"}},
		{"base64", created(`{"price":"AOs="}`), nil, []string{"line 1: column price...decimal.handling.mode=string"}},
		{"base64 like a number", created(`{"price":"1e02"}`), nil, []string{"line 1: column price...base64"}},
		{"its own scale", created(`{"price":{"scale":1,"value":"/xU="}}`), nil, []string{"NULL|-23.50|NULL"}},
		{"a count of no unit", created(`{"at":1706696100000000}`), nil, []string{"line 1: column at...microseconds"}},
	})
}

func TestDebeziumReadsBySchema(t *testing.T) {
	const debezium, connect = "io.debezium.time.", "org.apache.kafka.connect.data."
	for _, e := range []struct {
		logical, value string
		as             types.Type
		want           string
	}{
		{debezium + "Time", "36900123", types.Time(3), "10:15:00.123"},
		{debezium + "MicroTime", "36900123", types.Time(6), "00:00:36.900123"},
		{debezium + "NanoTime", "36900123456789", types.Time(0), "10:15:00"},
		{debezium + "MicroTime", "86400000000", types.Time(0), "line 1: ...not a valid TIME"},
		{debezium + "ZonedTime", `"10:15:00Z"`, types.Time(0), "10:15:00"},
		{debezium + "Timestamp", "-1", types.Timestamp(3), "1969-12-31 23:59:59.999"},
		{debezium + "MicroTimestamp", "1714979289123456", types.Timestamp(6), "2024-05-06 07:08:09.123456"},
		{debezium + "NanoTimestamp", "1714979289123456789", types.TimestampLTZ(3), "2024-05-06 07:08:09.123"},
		{debezium + "MicroTimestamp", "1714979289123456", types.BigInt, "1714979289123456"},
		{connect + "Timestamp", "86400000", types.Date, "1970-01-02"},
		{connect + "Date", "1", types.Timestamp(0), "1970-01-02 00:00:00"},
		{connect + "Decimal", `"AOs="`, types.Decimal(10, 3), "2.350"},
		{connect + "Decimal", `"1234"`, types.Decimal(10, 2), "-26588.24"},
		{connect + "Decimal", `"AOs="`, types.Double, "2.35"},
		{connect + "Decimal", "12.5", types.Decimal(10, 2), "12.50"},
		{connect + "Decimal", `"1234"`, types.Decimal(4, 2), "line 1: ...out of range"},
		{"", `"1234"`, types.Decimal(10, 2), "1234.00"},
		{"", "36900123", types.Time(3), "line 1: ...no schema gives its unit"},
	} {
		event := `{"schema":{"fields":[{"field":"after","fields":[{"field":"V","name":"` + e.logical +
			`","parameters":{"scale":"2"}}]}]},"payload":{"op":"c","after":{"V":` + e.value + "}}}"
		got := read(newFormat(t, "debezium-json"), connectortest.Request(fields("v", e.as)), event)
		if !connectortest.Matches(got, []string{e.want}) {
			t.Errorf("%s %s as %s: got %q, want %q", e.logical, e.value, e.as, got, e.want)
		}
	}
}

func TestDebeziumEnvelope(t *testing.T) {
	columns := fields("id", types.Int, "price", types.Decimal(10, 2))
	rows := vector.NewBatch(types.Of(columns), 0)
	rows.AppendValues(vector.Delete, []types.Value{{Int: 7}, {Null: true}})
	const image = `{"optional":true,"type":"struct","fields":[{"optional":true,"type":"int32","field":"id"},` +
		`{"optional":true,"type":"bytes","name":"org.apache.kafka.connect.data.Decimal","version":1,` +
		`"parameters":{"scale":"2"},"field":"price"}],"field":`
	const want = `{"schema":{"optional":true,"type":"struct","fields":[` + image + `"before"},` + image + `"after"},` +
		`{"optional":true,"type":"string","field":"op"}]},` +
		`"payload":{"before":{"id":7,"price":null},"after":null,"op":"d"}}`
	if got := newFormat(t, "debezium-json", "debezium-json.schema-include=true").Encoder(columns, nil).AppendRow(nil,
		rows, 0); string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

var jsonSeeds = []string{
	`{"a":"x\u00e9\\\"","b":[1,{"c":null}]}`, `{"a":-0.5e+3}`, `{"a":01}`, `{"a":1.}`, `{"a":tru}`, `{"a":"\x"}`,
	`{"a":"\u12g4"}`,
	"{\"a\":\"tab\t\"}", `{"a":[1,]}`, `{"a":1,}`, ` { "a" : { } } `, `{"a" 1}`,
	`{"a":"a long text of more than eight bytes\/ü"}`,
}

var twoObjects = regexp.MustCompile(`}\s*{`)

func FuzzJSON(f *testing.F) {
	for i, seed := range jsonSeeds {
		f.Add(seed, uint(i))
	}
	f.Fuzz(func(t *testing.T, input string, pause uint) {
		request := connectortest.Request(fields("a", types.String))
		read(newFormat(t, "debezium-json"), request, input)
		checkInferenceHolds(t, "json", input)
		// What is left out here is read differently on purpose: several records, NaN, names in another case.
		if strings.ContainsAny(input, "\r\nNIA\x00") || strings.Contains(input, `\u0041`) ||
			twoObjects.MatchString(input) ||
			!strings.HasPrefix(strings.TrimSpace(input), "{") {
			return
		}
		cut := pause % uint(len(input)+1)
		got := read(newFormat(t, "json"), request, input[:cut], input[cut:])
		var object map[string]json.RawMessage
		want := "line 1: ..."
		if json.Unmarshal([]byte(input), &object) == nil && utf8.ValidString(input) {
			want = string(object["a"])
			if want == "" || want == "null" {
				want = "NULL"
			} else if want[0] == '"' && json.Unmarshal(object["a"], &want) != nil {
				t.Fatal("the reference cannot read its own string")
			}
			want = strings.TrimPrefix(want, "+I")
		}
		if !connectortest.Matches(got, []string{want}) {
			t.Fatalf("%q:\ngot  %q\nwant %q", input, got, want)
		}
	})
}
