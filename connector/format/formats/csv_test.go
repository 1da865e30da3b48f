package formats_test

import (
	"encoding/csv"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/streamsql/streamsql/connector/internal/connectortest"
	"github.com/streamsql/streamsql/internal/types"
)

var orders = fields("order_id", types.Int, "item", types.String, "price", types.Double)

func TestCSVAsPeopleSaveIt(t *testing.T) {
	clean := []string{"1|tea|2.5", "2|milk|1200.25"}
	var examples, inferred []example
	for name, input := range map[string]string{
		"header":            "order_id,item,price\n1,tea,2.5\n2,milk,1200.25\n",
		"no last line end":  "order_id,item,price\n1,tea,2.5\n2,milk,1200.25",
		"CRLF":              "order_id,item,price\r\n1,tea,2.5\r\n2,milk,1200.25\r\n",
		"CR CR LF":          "order_id,item,price\r\r\n1,tea,2.5\r\r\n2,milk,1200.25\r\r\n",
		"CR":                "order_id,item,price\r1,tea,2.5\r2,milk,1200.25\r",
		"semicolons":        "order_id;item;price\n1;tea;2,5\n2;milk;1.200,25\n",
		"sep line":          "sep=;\norder_id;item;price\n1;tea;2.5\n2;milk;1200.25\n",
		"tabs":              "order_id\titem\tprice\n1\ttea\t2.5\n2\tmilk\t1200.25\n",
		"bars":              "order_id|item|price\n1|tea|2.5\n2|milk|1200.25\n",
		"blank rows":        "\norder_id,item,price\n\n1,tea,2.5\n,,\n \r\n2,milk,1200.25\n\n",
		"title":             "Orders, by day\n\norder_id,item,price\n1,tea,2.5\n2,milk,1200.25\n",
		"padded title":      "Orders,,\nSaved,2024-01-31,\n,,\norder_id,item,price\n1,tea,2.5\n2,milk,1200.25\n",
		"group headings":    "Order,,Money\norder_id,item,price\n1,tea,2.5\n2,milk,1200.25\n",
		"thousands":         "order_id,item,price\n1,tea,2.5\n2,milk,\"1,200.25\"\n",
		"spaces":            "order_id, item , price\n 1 , tea ,2.5 \n2,\t\"milk\" , 1200.25\n",
		"all quoted":        "\"order_id\",\"item\",\"price\"\n\"1\",\"tea\",\"2.5\"\n\"2\",\"milk\",\"1200.25\"\n",
		"trailing commas":   "order_id,item,price,\n1,tea,2.5,\n2,milk,1200.25,,\n",
		"header over again": "order_id,item,price\n1,tea,2.5\norder_id,item,price\n2,milk,1200.25\n",
	} {
		examples = append(examples, example{name: name, input: input, want: clean})
		inferred = append(inferred, example{name: name, input: input,
			want: append([]string{"ROW<order_id BIGINT, item STRING, price DOUBLE>"}, clean...)})
	}
	checkInferred(t, "csv", inferred)
	check(t, "csv", connectortest.Request(orders), append(examples, []example{
		{"no header", "1,tea,2.5\n2,milk,1200.25\n", nil, clean},
		{"no header, semicolons", "1;tea;2,5\n2;milk;1200,25\n", nil, clean},
		{"other order and case", "PRICE,note,Order ID,Item\n2.5,x,1,tea\n1200.25,y,2,milk\n", nil, clean},
		{"other names", "a,b,c\n1,tea,2.5\n2,milk,1200.25\n", []string{"csv.header=true"}, clean},
		{"integer with a point", "1.0,tea,2.5\n2,milk,1200.25\n", nil, clean},
		{"comments", "# a \"remark\n1,tea,2.5\n#,,\n2,milk,1200.25\n", []string{"csv.allow-comments=true"}, clean},
		{"long rows", "1,tea,2.5,x\n2,milk,1200.25\n", []string{"csv.ignore-trailing-unmappable=true"}, clean},
	}...))
}

func TestCSVValuesAndFaults(t *testing.T) {
	check(t, "csv", connectortest.Request(orders), []example{
		{"quoted line breaks", "1,\"up\n\",2\n2,\"a \"\"b\"\",\n\nc\",3\nx,y,4\n", nil,
			[]string{"1|up\n|2", "2|a \"b\",\n\nc|3", `line 6: column order_id: "x" is not a valid INT`}},
		{"quote within a field", "1,5\" nail,2\n2,b,3\n", nil, []string{"1|5\" nail|2", "2|b|3"}},
		{"NULLs", "1,,NA\n2,\"\",\n,,\n3,NA,\\N\n", nil,
			[]string{"1|NULL|NULL", "2||NULL", "NULL|NULL|NULL", "3|NA|NULL"}},
		{"null literal", "1,-,-\n2,,0\n3,\"-\",0\n", []string{"csv.null-literal=-"},
			[]string{"1|NULL|NULL", "2||0", "3|-|0"}},
		{"kept spaces", "1, a , 2\n", []string{"csv.trim-spaces=false"}, []string{"1| a |2"}},
		{"escapes", "1,a\\,b\\\n,2\n2,\"\\\"\\t\",3\n", []string{`csv.escape-character=\`},
			[]string{"1|a,b\n|2", "2|\"\t|3"}},
		{"no quotes", "1,\"a,2\n", []string{"csv.disable-quote-character=true"}, []string{"1|\"a|2"}},
		{"padded", "1,a,2\n2\n", []string{"csv.fail-on-missing-columns=false"}, []string{"1|a|2", "2|NULL|NULL"}},
		{"short and long", "1,a,2\n2,b\n3,c,4,5\n4,d,6\n", nil,
			[]string{"1|a|2", "line 2: ...csv.fail-on-missing-columns", "line 3: ...csv.ignore-trailing-unmappable",
				"4|d|6"}},
		{"out of range", "1,a,2\n2147483648,b,z\n", nil, []string{"1|a|2", "line 2: column order_id...out of range"}},
		{"open quote", "1,a,2\n2,\"b,3\n", nil, []string{"1|a|2", "line 2: ...never closed"}},
		{"stray quote", "1,a,2\n2,\"b\"c,3\n", nil, []string{"1|a|2", "line 2: ...csv.escape-character"}},
		{"legacy encoding", "1,caf\xe9 \xff,2\n2,b,3\n", nil, []string{"line 1: ...'encoding'", "2|b|3"}},
		{"doubtful mark", "1;a;1.234\n", nil, []string{"line 1: column price...csv.decimal-separator"}},
		{"unknown header", "a,b,c\n1,x,2\n", nil, []string{"line 1: ...'csv.header' = 'true'", "1|x|2"}},
		{"header lacks a column", "order_id,item,cost\n1,x,2\n", nil,
			[]string{`error: input: the header has no column "price"...`}},
		{"workbook", "PK\x03\x04...", nil, []string{"error: ...save the sheet as CSV"}},
		{"Avro", "Obj\x01\x04\x14avro.codec", nil, []string{"error: ...Avro"}},
		{"bzip2", "BZh91AY&SY\xc1", nil, []string{"error: ...unpack it"}},
		{"xz", "\xfd7zXZ\x00\x00\x04", nil, []string{"error: ...unpack it"}},
		{"empty", "", nil, nil},
	})
	times := connectortest.Request(fields("n", types.Int, "at", types.Timestamp(3)))
	check(t, "csv", times, []example{
		{"ISO", "1,2024-01-31 23:59:01.5\n2,2024-01-31T23:59:01.250Z\n3,2024-02-01T00:59:01+01:00\n4,2024-01-31 " +
			"23:59:61\n", nil,
			[]string{"1|2024-01-31 23:59:01.500", "2|2024-01-31 23:59:01.250", "3|2024-01-31 23:59:01.000",
				"line 4: column at..."}},
		{"ISO, basic", "1,20240131T235901Z\n2,20240201T005901.5+0100\n", nil,
			[]string{"1|2024-01-31 23:59:01.000", "2|2024-01-31 23:59:01.500"}},
		{"doubtful date", "1,03/04/2024 10:00\n", nil, []string{"line 1: ...csv.date-order"}},
		{"day first", "1,03/04/2024 1:00 PM\n", []string{"csv.date-order=dmy"}, []string{"1|2024-04-03 13:00:00.000"}},
		{"month names", "1,31 Jan 2024 10:00\n2,\"MARCH 4, 2024\"\n3,31-Feb-2024\n", nil,
			[]string{"1|2024-01-31 10:00:00.000", "2|2024-03-04 00:00:00.000", "line 3: column at..."}},
		{"epoch", "1,1700000000000\n", nil, []string{"line 1: ...TO_TIMESTAMP_LTZ"}},
	})
}

func TestCSVInference(t *testing.T) {
	checkInferred(t, "csv", []example{
		{"types", "b,code,big,day,at,none\ntrue,007,12345678901234567890,2024-01-31,2024-01-31T10:00:00Z,\n" +
			"FALSE,12,1,NA,2024-01-31,\n", nil, []string{
			"ROW<b BOOLEAN, code STRING, big DECIMAL(38, 0), day DATE, at TIMESTAMP_LTZ(3), none STRING>",
			"true|007|12345678901234567890|2024-01-31|2024-01-31 10:00:00.000|NULL",
			"false|12|1|NULL|2024-01-31 00:00:00.000|NULL"}},
		{"late changes", "a,b,c\n" + strings.Repeat("1,2,3\n", 100_000) + "NA,2.5,03\n", nil,
			append([]string{"ROW<a BIGINT, b DOUBLE, c STRING>"}, slices.Repeat([]string{"1|2|3"}, 8)...)},
		{"no header", "1,a\n2,b\n", nil, []string{"ROW<column0 BIGINT, column1 STRING>", "1|a", "2|b"}},
		{"odd names", ",a,A\n0,x,y\n", nil, []string{"ROW<column0 BIGINT, a STRING, A_1 STRING>", "0|x|y"}},
		{"index column below a title", "Report\n,a,b\nx,1,2\ny,3,4\n", nil,
			[]string{"ROW<column0 STRING, a BIGINT, b BIGINT>", "x|1|2", "y|3|4"}},
		{"index column", ",a,b\nx,p,q\ny,r,s\n", nil,
			[]string{"ROW<column0 STRING, a STRING, b STRING>", "x|p|q", "y|r|s"}},
		{"one column", "note\nplain\na;b\nmore\n", nil, []string{"ROW<note STRING>", "plain", "a;b", "more"}},
		{"short rows", "a,b,c\nx,y\nz,w\n", []string{"csv.fail-on-missing-columns=false"},
			[]string{"ROW<a STRING, b STRING, c STRING>", "x|y|NULL", "z|w|NULL"}},
		{"one long row", "a,b\nx,y\np,q,r\n", nil, []string{"ROW<a STRING, b STRING>", "x|y", "line 3: ...3 fields"}},
	})
}

func TestCSVRaggedRowsAreNotATitle(t *testing.T) {
	const columns = "ROW<name STRING, city STRING>"
	wide := "bo,hull,x\ncy,bath,y\ndi,ely,z\n"
	faults := func(first int) (lines []string) {
		for line := range 3 {
			lines = append(lines, "line "+strconv.Itoa(first+line)+": ...3 fields, not 2")
		}
		return lines
	}
	narrow := []string{columns, "ash|york"}
	checkInferred(t, "csv", []example{
		{"wider rows", "name,city\nash,york\n" + wide, nil, slices.Concat(narrow, faults(3))},
		{"only the header is narrow", "name,city\n" + wide, nil, slices.Concat(narrow[:1], faults(2))},
		{"below a title", "People\n\nname,city\nash,york\n" + wide, nil, slices.Concat(narrow, faults(5))},
		{"a word above numbers", "name,city\nash,york\nbo,hull,none\ncy,bath,2\ndi,ely,3\n", nil,
			slices.Concat(narrow, faults(3))},
		{"cut to the header", "name,city\nash,york\n" + wide, []string{"csv.ignore-trailing-unmappable=true"},
			[]string{columns, "ash|york", "bo|hull", "cy|bath", "di|ely"}},
		{"a title with a comma", "People, by town\nname,city,age\nbo,hull,3\n", nil,
			[]string{"ROW<name STRING, city STRING, age BIGINT>", "bo|hull|3"}},
	})
}

func TestCSVMisplacedQuoteCostsOneLine(t *testing.T) {
	skip := []string{"csv.ignore-parse-errors=true"}
	request := connectortest.Request(fields("id", types.Int, "title", types.String))
	const unclosed = "line 2: ...never closed"
	check(t, "csv", request, []example{
		{"never closed", "id\ttitle\n2\t\"open\n3\tc\n4\td\n", skip, []string{unclosed, "3|c", "4|d"}},
		{"closed by a later field", "1,a\n2,\"open\n3,c\n4,\"d\"\n5,\"e\nf\"\n", skip,
			[]string{"1|a", unclosed, "3|c", "4|d", "5|e\nf"}},
		{"twice", "1,a\n2,\"open\n3,c\n4,\"open\n5,e", skip,
			[]string{"1|a", unclosed, "3|c", "line 4: ...never closed", "5|e"}},
		{"closed before a delimiter", "1,a\n2,\"open\n3,c\n4,\",d\"\n", skip, []string{"1|a", unclosed, "3|c", "4|,d"}},
		{"rows within a value", "1,a\n2,\"b\n3,c\n\"\n", skip, []string{"1|a", "2|b\n3,c\n"}},
	})
	const rows = 9 << 10 // together longer than a record may be
	got := read(newFormat(t, "csv", skip...), request,
		"1,a\n2,\"open\n"+strings.Repeat("3,"+strings.Repeat("c", 1<<10)+"\n", rows))
	if len(got) != rows+2 || !connectortest.Matches(got[:3], []string{"1|a", unclosed, "3|ccc..."}) {
		t.Errorf("in a large file: got %d lines, starting with %.80q", len(got), got[:min(len(got), 3)])
	}
}

func TestCSVHeadersInQuotes(t *testing.T) {
	check(t, "csv", connectortest.Request(fields("full_name", types.String, "city", types.String)), []example{
		{"all", "\"city\",\"full_name\"\nOslo,Al\n", nil, []string{"Al|Oslo"}},
		{"those with spaces", "\"Full Name\",city\nAl,Oslo\n", nil, []string{"Al|Oslo"}},
	})
	check(t, "csv", connectortest.Request(fields("name", types.String)), []example{
		{"one column", "\"name\"\n\"Al\"\n", nil, []string{"Al"}},
	})
}

func TestCSVNotices(t *testing.T) {
	checkNotices(t, "csv", nil, map[string][]string{
		"id,day\n1,03/04/2024\n":    {"input: column day is read as STRING: ...csv.date-order"},
		"id,n\n1,\"1,200\"\n2,5\n":  {"input: column n is read as STRING: ...csv.decimal-separator"},
		"id,n\n1,2\n3,4\nTotal,6\n": {`input: column id is read as STRING: "Total"...`},
		"Report\nid,n\n1,2\n,\n": {`input: the text above the header..."Report"`,
			"input: ...csv.skip-empty-rows"},
		"zip,name\n01234,7\n90210,Ann\n10001,Bo\n": nil,
	})
	checkNotices(t, "csv", fields("name", types.String, "city", types.String), map[string][]string{
		"name,town\nAl,Oslo\n": {"input: the first line is read as a row, although it names column name...csv.header"},
		"Al,name\nBo,Oslo\n":   nil,
		"city,name\nOslo,Al\n": nil,
	})
}

// compareWithStandardCSV checks input that encoding/csv takes as two columns. That reader differs by
// design over carriage returns, blank lines and quotes after spaces, and knows no NULL.
func compareWithStandardCSV(t *testing.T, input string, cut int) {
	f := newFormat(t, "csv", "csv.header=false", "csv.field-delimiter=,", "csv.trim-spaces=false",
		"csv.empty-string-as-null=false")
	request := connectortest.Request(fields("a", types.String, "b", types.String))
	got := read(f, request, input)
	if strings.ContainsAny(input, "\r\x00\x03\x15") || !utf8.ValidString(input) {
		return
	}
	if paused := read(f, request, input[:cut], input[cut:]); !slices.Equal(got, paused) {
		t.Fatalf("%q gives %q, but %q with a pause at %d", input, got, paused, cut)
	}
	reference := csv.NewReader(strings.NewReader(input))
	reference.FieldsPerRecord = 2
	records, err := reference.ReadAll()
	if err != nil || !utf8.ValidString(input) {
		return
	}
	var want []string
	for _, record := range records {
		want = append(want, strings.Join(record, "|"))
	}
	if !slices.Equal(got, want) {
		t.Fatalf("%q:\ngot  %q\nwant %q", input, got, want)
	}
}

func TestCSVAgainstStandardLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	cells := []string{"", "a", " b ", "é", `""`, `"x,y"`, "\"\n\"", `"say ""hi"""`, strings.Repeat("long", 20), "-",
		"\u00ac\u008a"}
	for range 500 {
		var input strings.Builder
		choices := cells[:1+random.IntN(len(cells))]
		for range random.IntN(60) {
			input.WriteString(choices[random.IntN(len(choices))] + "," + choices[random.IntN(len(choices))] + "\n")
		}
		compareWithStandardCSV(t, input.String(), random.IntN(input.Len()+1))
	}
}

// Records are split many bytes at a time unless one of them is odd, as a blank first line is.
func TestCSVFastAndSlowSplitsAgree(t *testing.T) {
	random := rand.New(rand.NewPCG(3, 4))
	f := newFormat(t, "csv", "csv.header=false", "csv.field-delimiter=,")
	request := connectortest.Request(fields("a", types.String, "b", types.String))
	usual, odd := []string{`"a"`, `"b,""c"""`, `""`, "plain"}, []string{`"`, `x"`, ` "`, `"x`, ",", "\n", "\r", " "}
	for range 3000 {
		input := ""
		for range 12 {
			input += usual[random.IntN(4)] + "," + usual[random.IntN(4)] + []string{"\n", "\r\n"}[random.IntN(2)]
		}
		for range random.IntN(3) {
			at := len(input)/4 + random.IntN(len(input)/2)
			input = input[:at] + odd[random.IntN(len(odd))] + input[at:]
		}
		cut := random.IntN(len(input))
		got, want := read(f, request, "x,y\n"+input[:cut], input[cut:]), read(f, request, "\n"+input)
		if !slices.Equal(got[1:], want) {
			t.Fatalf("%q with a pause at %d:\ngot  %q\nwant %q", input, cut, got[1:], want)
		}
	}
}

func TestCSVIntegersOfEveryLength(t *testing.T) {
	var want []string
	for n := int64(1); n < 1e18; n = n*10 + n%7 {
		want = append(want, strconv.FormatInt(n, 10), strconv.FormatInt(-n, 10))
	}
	got := read(newFormat(t, "csv"), connectortest.Request(fields("n", types.BigInt)),
		strings.Join(want, "\n")+"\n1234:678\n123456789/12\n")
	want = append(want, "line 37: ...not a valid", "line 38: ...not a valid")
	if !connectortest.Matches(got, want) {
		t.Errorf("got %q", got)
	}
}

func FuzzCSV(f *testing.F) {
	f.Add("a,b\n1,\"x\n\"\"y\"\n", uint(5))
	f.Add("title\n\nid;price\r\n1;2,5\r\n;\r\n2024-01-31 10:00:00;NA", uint(9))
	f.Fuzz(func(t *testing.T, input string, cut uint) {
		compareWithStandardCSV(t, input, int(cut%uint(len(input)+1)))
		read(newFormat(t, "csv", `csv.escape-character=\`, "csv.allow-comments=true",
			"csv.fail-on-missing-columns=false"), connectortest.Request(orders), input)
		checkInferenceHolds(t, "csv", input)
	})
}

// checkInferenceHolds fails if a value does not fit the type that was inferred from it.
func checkInferenceHolds(t *testing.T, name, input string) {
	inferred, err := infer(newFormat(t, name), input)
	if err != nil || len(inferred) == 0 {
		return
	}
	request := connectortest.Request(inferred)
	request.Inferred = true
	for _, line := range read(newFormat(t, name), request, input) {
		if strings.Contains(line, "the type was inferred") && !strings.Contains(line, "decimal-separator") {
			t.Fatalf("%q as %v: %s", input, inferred, line)
		}
	}
}
