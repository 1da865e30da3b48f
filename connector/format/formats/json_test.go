package formats_test

import (
	"encoding/json"
	"regexp"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/streamsql/streamsql/connector/internal/connectortest"
	"github.com/streamsql/streamsql/internal/types"
	"github.com/streamsql/streamsql/internal/vector"
)

func TestJSON(t *testing.T) {
	request := connectortest.Request(fields("id", types.Int, "tags", types.String, "at", types.Row(fields("city", types.String)...)))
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
		{"faults", `{"id":1` + "\n" + `{"id":1.5}` + "\n" + `{"at":3}` + "\n" + `{"id":[1]}` + "\n7\n{}{}\n{'id':1}\n" + second, nil, []string{
			"line 1: ...cut short", "line 2: column id...1.5", "line 3: column at...object", "line 4: column id...array",
			"line 5: expected a JSON object...", "line 6: ...follows", "line 7: ...not valid", clean[1]}},
		{"fault in an array", "[" + first + ",\n{\"id\":x},\n" + second + "]", nil, []string{clean[0], "line 2: ...not valid", clean[1]}},
		{"array cut short", "[" + first + ",\n{\"id\":", nil, []string{clean[0], "error: input, line 2: ...cut short"}},
		{"missing field", first + "\n" + second, []string{"json.fail-on-missing-field=true"}, []string{clean[0], "line 2: field tags is missing..."}},
		{"too deep", `{"x":` + strings.Repeat("[", 2000) + "\n", nil, []string{"line 1: ...more than 1000 deep"}},
	})
}

func TestJSONInference(t *testing.T) {
	checkInferred(t, "json", []example{
		{"types", `{"n":1,"s":"007","at":"2024-01-31T10:00:00Z","r":{"x":1},"l":[1]}` + "\n" + `{"n":12e3,"r":{"y":true},"late":null}`, nil, []string{
			"ROW<n DOUBLE, s STRING, at TIMESTAMP(3), r ROW<x BIGINT, y BOOLEAN>, l STRING, late STRING>",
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
	checkNotices(t, "json", nil, map[string][]string{
		`{"e":"trade","E":17}`:       {`input: the key "E" is not read...`},
		`{"e":1}` + "\n" + `{"E":2}`: nil,
	})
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
		"line 7: column n...", "line 8: ...REPLICA IDENTITY FULL", `line 9: the operation "t"...`, "line 10: ...not a Debezium"}
	request := connectortest.Request(fields("id", types.Int, "n", types.Int))
	check(t, "debezium-json", request, []example{{"no key", events, nil, want}})
	request.Key, want[3] = []int{0}, "+U1|12"
	check(t, "debezium-json", request, []example{{"key", events, nil, want}})
}

func TestDebeziumSpellings(t *testing.T) {
	request := connectortest.Request(fields("born", types.Date, "price", types.Decimal(10, 2), "at", types.Timestamp(6)))
	created := func(after string) string { return `{"op":"c","after":` + after + "}" }
	check(t, "debezium-json", request, []example{
		{"days", created(`{"born":19753,"price":"2.35"}`), nil, []string{"2024-01-31|2.35|NULL"}},
		{"days before 1970", created(`{"born":-1}`), nil, []string{"1969-12-31|NULL|NULL"}},
		{"too many days", created(`{"born":20240131}`), nil, []string{"line 1: column born...not a valid DATE"}},
		{"base64", created(`{"price":"AOs="}`), nil, []string{"line 1: column price...decimal.handling.mode=string"}},
		{"a count of no unit", created(`{"at":1706696100000000}`), nil, []string{"line 1: column at...microseconds"}},
	})
}

func TestDebeziumEnvelope(t *testing.T) {
	columns := fields("id", types.Int, "price", types.Decimal(10, 2))
	rows := vector.NewBatch(types.Of(columns), 0)
	rows.AppendValues(vector.Delete, []types.Value{{Int: 7}, {Null: true}})
	const image = `{"optional":true,"type":"struct","fields":[{"optional":true,"type":"int32","field":"id"},{"optional":true,"type":"bytes",` +
		`"name":"org.apache.kafka.connect.data.Decimal","version":1,"parameters":{"scale":"2"},"field":"price"}],"field":`
	const want = `{"schema":{"optional":true,"type":"struct","fields":[` + image + `"before"},` + image + `"after"},` +
		`{"optional":true,"type":"string","field":"op"}]},"payload":{"before":{"id":7,"price":null},"after":null,"op":"d"}}`
	if got := newFormat(t, "debezium-json", "debezium-json.schema-include=true").Encoder(columns, nil).AppendRow(nil, rows, 0); string(got) != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

var jsonSeeds = []string{
	`{"a":"x\u00e9\\\"","b":[1,{"c":null}]}`, `{"a":-0.5e+3}`, `{"a":01}`, `{"a":1.}`, `{"a":tru}`, `{"a":"\x"}`, `{"a":"\u12g4"}`,
	"{\"a\":\"tab\t\"}", `{"a":[1,]}`, `{"a":1,}`, ` { "a" : { } } `, `{"a" 1}`, `{"a":"a long text of more than eight bytes\/ü"}`,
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
		if strings.ContainsAny(input, "\r\nNIA\x00") || strings.Contains(input, `\u0041`) || twoObjects.MatchString(input) ||
			!strings.HasPrefix(strings.TrimSpace(input), "{") {
			return
		}
		cut := pause % uint(len(input)+1)
		got := read(newFormat(t, "json"), request, input[:cut], input[cut:])
		var object map[string]json.RawMessage
		want := "line 1: ..."
		if json.Unmarshal([]byte(input), &object) == nil && utf8.ValidString(input) {
			if want = string(object["a"]); want == "" || want == "null" {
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
