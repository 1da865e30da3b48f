package formats

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bufbuild/protocompile"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/streamsql/streamsql/flink/export"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/tests/internal/harness"
)

func writeFile(t *testing.T, name, content string) string {
	path := filepath.Join(t.TempDir(), name)
	harness.Must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// The rules are those of the guide to Protobuf's encoding.
func TestProtobufFieldsMayComeInAnyOrderAndTwice(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	file := writeFile(t, "a.proto", `syntax = "proto3"; import "google/protobuf/wrappers.proto";
		message A {
			message Pair { int32 x = 1; int32 y = 2; }
			int32 n = 1; repeated int32 list = 2; Pair pair = 3; oneof o { int32 p = 4; int32 q = 5; }
			uint64 big = 6; google.protobuf.Int32Value maybe = 7; A again = 8;
		}`)
	s.send("in", []byte("\x10\x01\x08\x01\x12\x02\x02\x03\x08\x02\x10\x04"),
		[]byte("\x1a\x02\x08\x01\x20\x07\xfa\x07\x01?\x1a\x02\x10\x02\x28\x08\x3a\x00"),
		[]byte("\x30\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01\x42\x02\x08\x01"), []byte{})
	s.Run("CREATE TABLE a" +
		s.topic("in", "format", "protobuf", "protobuf.schema-file", file, "protobuf.read-unset-as-null", "true"))
	s.Select("SELECT n, list, pair, p, CAST(big AS STRING), maybe, again FROM a").Expect(
		"+I[2 [1 2 3 4] <nil> <nil> 0 <nil> <nil>]", "+I[0 <nil> [1 2] <nil> 0 0 <nil>]",
		"+I[0 <nil> <nil> <nil> 18446744073709551615 <nil> [8 1]]", "+I[0 <nil> <nil> <nil> 0 <nil> <nil>]").ExpectEnd()
}

func TestProtobufFromADescriptorSet(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	compiler := protocompile.Compiler{Resolver: &protocompile.SourceResolver{ImportPaths: []string{"testdata"}}}
	files, err := compiler.Compile(t.Context(), "money.proto")
	harness.Must(t, err)
	set, err := proto.Marshal(&descriptorpb.FileDescriptorSet{
		File: []*descriptorpb.FileDescriptorProto{protodesc.ToFileDescriptorProto(files[0])},
	})
	harness.Must(t, err)
	s.send("in", []byte("\x0a\x03EUR\x10\x05"))
	s.Run("CREATE TABLE m" + s.topic("in", "format", "protobuf",
		"protobuf.message-class-name", "com.example.shop.Money",
		"protobuf.schema-file", writeFile(t, "shop.desc", string(set))))
	s.Select("SELECT * FROM m").Expect("+I[EUR 5]").ExpectEnd()
}

func TestMistakes(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	s.send("in", []byte{0, 0, 0, 0, 1, 2, 2})
	money := []string{"format", "protobuf", "protobuf.schema-file", "testdata/money.proto"}
	protoFile := func(content string) []string {
		return []string{"format", "protobuf", "protobuf.schema-file", writeFile(t, "a.proto", content)}
	}
	for _, c := range []struct {
		columns string
		options []string
		want    string
	}{
		{"", []string{"format", "json"}, "declare this table's columns"},
		{"", []string{"format", "avro"}, "or set 'avro.schema'"},
		{"(n INT)", []string{"format", "avro"}, "set the format to 'avro-confluent'"},
		{"(`a b` INT)", []string{"format", "avro"}, "a name in Avro"},
		{"(m MAP<INT, INT>)", []string{"format", "avro"}, "column m: the keys of a map"},
		{"(n INT)", []string{"format", "avro", "avro.schema", "{"}, "the Avro schema is not valid"},
		{"(suit DATE, points DATE, owner ARRAY<INT>)", []string{"format", "avro", "avro.schema", cardSchema},
			"column owner: it is string in the Avro schema"},
		{"(n INT)", []string{"format", "avro-confluent"}, "'avro-confluent.url' is required"},
		{"", []string{"format", "avro-confluent", "avro-confluent.url", s.registry.URL()}, `subject "in-value"`},
		{"(n INT)", []string{"format", "protobuf", "protobuf.message-class-name", "a.B"}, "loads no Java class"},
		{"(cents BIGINT)", money, "set 'protobuf.url'"},
		{"(pence BIGINT)", money, "column pence: shop.Money has no such field"},
		{"", append([]string{"protobuf.message-class-name", "shop.Mony"}, money...), `did you mean "shop.Money"`},
		{"", protoFile("message A {} message B {}"), "has several messages"},
		{"", protoFile("message A { int32 }"), "a.proto:1:"},
		{"", protoFile(`import "../b.proto";`), "escapes"},
	} {
		s.ExpectError("DROP TABLE IF EXISTS t; CREATE TABLE t "+c.columns+s.topic("in", c.options...)+"SELECT * FROM t",
			c.want)
	}
}

func TestBinlogMetadataAndOtherEvents(t *testing.T) {
	t.Parallel()
	db := harness.Open(t, "", "CREATE TABLE canal (id INT, `table` STRING METADATA, "+
		"pk ARRAY<STRING> METADATA FROM 'pk-names', es TIMESTAMP_LTZ(3) METADATA FROM 'event-timestamp')"+
		with("path", "testdata/canal-log.messages", "format", "canal-json")+
		"CREATE TABLE maxwell (id INT, ts TIMESTAMP_LTZ(3) METADATA FROM 'ingestion-timestamp')"+
		with("path", "testdata/maxwell-log.messages", "format", "maxwell-json")+
		"CREATE TABLE emptied"+with("format", "canal-json", "path", writeFile(t, "log",
		`{"type":"INSERT","data":[{"id":1}]}`+"\n"+`{"type":"ALTER"}`+"\n"+`{"type":"TRUNCATE"}`)))
	db.Select("SELECT id, `table`, pk, CAST(es AS STRING) FROM canal").Expect(
		"+I[1 items [id] 2024-01-31 10:15:01.000]", "+I[2 items [id] 2024-01-31 10:15:01.000]",
		"+I[9 items_old [id] 2024-01-31 10:15:02.000]")
	db.Select("SELECT id, CAST(ts AS STRING) FROM maxwell").Expect("+I[1 2024-01-31 10:15:01.000]")
	db.Select("SELECT * FROM emptied").Expect("+I[1]").ExpectError(`line 3: an event of type "TRUNCATE"`)
}

func TestExportToFlink(t *testing.T) {
	t.Parallel()
	s := &site{broker: "127.0.0.1:1"}
	const url = "http://127.0.0.1:1"
	order := []string{"format", "protobuf", "protobuf.schema-file", "testdata/shop.proto"}
	for _, c := range []struct {
		columns string
		options []string
		want    string
	}{
		{"id BIGINT", order, "'protobuf.message-class-name' = '" + orderClass + "'"},
		{"placed TIMESTAMP_LTZ(3)", order, "has no decimals or times"},
		{"id BIGINT", []string{"format", "protobuf", "protobuf.url", url}, "has no schema registry"},
		{"t TIMESTAMP_LTZ(3)", []string{"format", "avro"}, "'avro.timestamp_mapping.legacy' = 'false'"},
		{"t TIMESTAMP(6)", []string{"format", "avro"}, "no times finer than a millisecond"},
		{"id INT PRIMARY KEY NOT ENFORCED", []string{"format", "avro"}, "`id` INT NOT NULL"},
		{"id INT", []string{"format", "avro-confluent", "avro-confluent.url", url,
			"avro-confluent.basic-auth.user-info", "a:b"}, "credentials-source' = 'USER_INFO'"},
		{"id INT", []string{"format", "canal-json"}, "'format' = 'canal-json'"},
	} {
		exporter, got := export.New(t.Context(), settings.Default()), ""
		if err := exporter.Add("CREATE TABLE t (" + c.columns + ")" + s.topic("in", c.options...) +
			"SELECT * FROM t"); err != nil {
			got = err.Error()
		}
		for _, statement := range exporter.Statements {
			got += statement.SQL
		}
		if !strings.Contains(got, c.want) || strings.Contains(got, "schema-file") {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}
