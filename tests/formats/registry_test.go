package formats

import (
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/twmb/avro"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/streamsql/streamsql/tests/internal/harness"
)

// realRegistry is started by the first test that needs it.
var realRegistry struct {
	harness.Process
	url string
}

func TestMain(m *testing.M) { harness.Main(m, func() { realRegistry.Stop(syscall.SIGTERM) }) }

// subjects is a registry, and a prefix that keeps one test's subjects from another's.
type subjects struct {
	*site
	url, prefix string
	client      *sr.Client
}

// onBoth runs a test with the fake registry and, if that is switched on, with the real one.
func onBoth(t *testing.T, test func(subjects)) {
	run := func(t *testing.T, s *site, url string) {
		client, err := sr.NewClient(sr.URLs(url))
		harness.Must(t, err)
		harness.Await(t, "the registry", func() bool {
			_, err := client.Subjects(t.Context())
			return err == nil
		})
		test(subjects{s, url, strings.ReplaceAll(t.Name(), "/", "-") + "-", client})
	}
	t.Run("fake", func(t *testing.T) {
		s := newSite(t)
		run(t, s, s.registry.URL())
	})
	t.Run("real", func(t *testing.T) {
		if os.Getenv("STREAMSQL_REGISTRY") == "" {
			t.Skip("set STREAMSQL_REGISTRY=1 to run a real schema registry, which needs Java and Maven")
		}
		if realRegistry.url == "" {
			port := harness.FreePort(t)
			realRegistry.url = "http://127.0.0.1:" + port + "/apis/ccompat/v6"
			realRegistry.Args = []string{"../../scripts/schema-registry", port}
			realRegistry.Start(t)
		}
		run(t, newSite(t), realRegistry.url)
	})
}

func (s subjects) register(subject string, schema sr.Schema) (header []byte) {
	id, err := s.client.RegisterSchema(s.t.Context(), s.prefix+subject, schema, -1, -1)
	harness.Must(s.t, err)
	header, err = new(sr.ConfluentHeader).AppendEncode(nil, id, nil)
	harness.Must(s.t, err)
	return header
}

type fields = map[string]any

// avroWriter registers a schema, and returns what makes a message of a value with the Avro library's own encoder.
func (s subjects) avroWriter(subject, schema string) func(value any) []byte {
	header := s.register(subject, sr.Schema{Schema: schema})
	return func(value any) []byte {
		message, err := avro.MustParse(schema).AppendEncode(slices.Clone(header), value)
		harness.Must(s.t, err)
		return message
	}
}

// table spells the WITH clause of a table whose subject is named after its topic.
func (s subjects) table(topic, format string, options ...string) string {
	return s.topic(topic, append(options,
		"format", format, format+".url", s.url, format+".subject", s.prefix+topic)...)
}

func recordOf(name string, fields ...string) string {
	return fmt.Sprintf(`{"type":"record","name":%q,"fields":[%s]}`, name, strings.Join(fields, ","))
}

func expect(t *testing.T, got []string, want ...string) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

func TestAvroSchemasEvolve(t *testing.T) {
	onBoth(t, func(s subjects) {
		first := s.avroWriter("in", recordOf("Item", `{"name":"id","type":"int"}`, `{"name":"title","type":"string"}`,
			`{"name":"dropped","type":{"type":"array","items":"double"}}`))
		second := s.avroWriter("in", recordOf("Item", `{"name":"name","type":"string","aliases":["title"]}`,
			`{"name":"id","type":"long"}`, `{"name":"unit","type":"string","default":"kg"}`))
		s.send("in", first(fields{"id": 1, "title": "tea", "dropped": []float64{1, 2}}), nil,
			second(fields{"id": int64(1) << 40, "name": "milk", "unit": "l"}),
			first(fields{"id": 3, "title": "salt", "dropped": []float64{}}))

		s.Run("CREATE TABLE inferred" + s.table("in", "avro-confluent"))
		expect(s.t, columnTypes(s.t, s.Database, "inferred"), "name STRING", "id BIGINT", "unit STRING")
		s.Select("SELECT * FROM inferred").
			Expect("+I[tea 1 kg]", "+I[milk 1099511627776 l]", "+I[salt 3 kg]").ExpectEnd()

		s.Run("CREATE TABLE declared (id DOUBLE, unit STRING)" + s.table("in", "avro-confluent"))
		s.Select("SELECT unit FROM declared").Expect("+I[<nil>]", "+I[l]", "+I[<nil>]").ExpectEnd()

		s.Run("CREATE TABLE narrow (id INT)" + s.table("in", "avro-confluent"))
		s.ExpectError("SELECT * FROM narrow", "offset 2: column id:")
	})
}

func TestAnInferredTableWritesWithItsSubjectsSchema(t *testing.T) {
	onBoth(t, func(s subjects) {
		message := s.avroWriter("out", cardSchema)
		s.Run("CREATE TABLE cards" + s.table("out", "avro-confluent") + "INSERT INTO cards VALUES ('HEARTS', 3, NULL)")
		want := message(fields{"suit": "HEARTS", "points": 3, "owner": nil})
		if got := s.values("out")[0]; !slices.Equal(got, want) {
			s.t.Errorf("got %x, want %x", got, want)
		}
		s.ExpectError("INSERT INTO cards VALUES ('CLUBS', 3, NULL)", `column suit: "CLUBS" is not a symbol`)
		s.ExpectError("INSERT INTO cards VALUES ('HEARTS', NULL, NULL)", "column points: the value is NULL")
	})
}

func TestUnreadableMessagesAreSkippedOnRequest(t *testing.T) {
	onBoth(t, func(s subjects) {
		message := s.avroWriter("in", recordOf("Word", `{"name":"word","type":"string"}`))
		good := message(fields{"word": "tea"})
		huge := append(slices.Clone(good[:5]), 0xfe, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0xff, 0x7f)
		s.send("in", good, []byte{0, 0, 0, 9, 9, 0}, []byte(`{"word":"tea"}`), huge, good[:6], append(good, 0), good)
		s.Run("CREATE TABLE strict (word STRING)" + s.table("in", "avro-confluent") + "CREATE TABLE lax (word STRING)" +
			s.table("in", "avro-confluent", "avro-confluent.ignore-parse-errors", "true"))
		s.ExpectError("SELECT * FROM strict", "offset 1: looking for schema 2313")
		s.Select("SELECT * FROM lax").Expect("+I[tea]", "+I[tea]").ExpectEnd()
	})
}

func TestProtobufSchemasEvolve(t *testing.T) {
	onBoth(t, func(s subjects) {
		version := func(fields string) []byte {
			text := `syntax = "proto3"; message Other { bool b = 1; } message Box { message Item {` + fields + `} }`
			return append(s.register("in", sr.Schema{Schema: text, Type: sr.TypeProtobuf}), 4, 2, 0) // Box.Item
		}
		first, second := version("int32 id = 1;"), version("int64 id = 1; string name = 2;")
		s.send("in", append(first, "\x08\x07"...), append(second, "\x12\x03tea\x08\x08"...))
		s.Run("CREATE TABLE items" + s.table("in", "protobuf", "protobuf.message-class-name", "Box.Item") +
			"INSERT INTO items VALUES (9, 'milk')")
		s.Select("SELECT * FROM items").Expect("+I[7 <nil>]", "+I[8 tea]", "+I[9 milk]").ExpectEnd()
		if got := s.values("in")[2]; string(got) != string(second)+"\x08\x09\x12\x04milk" {
			s.t.Errorf("got %x", got)
		}
	})
}

func TestAProtoFileIsRegisteredWithItsImports(t *testing.T) {
	onBoth(t, func(s subjects) {
		s.Run("CREATE TABLE sink (id BIGINT, price ROW<cents BIGINT>, placed TIMESTAMP_LTZ(3))" +
			s.table("out", "protobuf", "protobuf.schema-file", "testdata/shop.proto") +
			"INSERT INTO sink VALUES (1, ROW(250), TO_TIMESTAMP_LTZ(-1, 3));" +
			"CREATE TABLE source" + s.table("out", "protobuf"))
		s.Select("SELECT id, s.price.cents, CAST(placed AS STRING), state FROM source s").
			Expect("+I[1 250 1969-12-31 23:59:59.999000 NEW]").ExpectEnd()
	})
}

func TestAvroSchemasMayReferToOthers(t *testing.T) {
	onBoth(t, func(s subjects) {
		s.register("spot", sr.Schema{Schema: recordOf("geo.Spot", `{"name":"lat","type":"int"}`)})
		header := s.register("in", sr.Schema{
			Schema:     recordOf("Trip", `{"name":"start","type":"geo.Spot"}`, `{"name":"stop","type":"geo.Spot"}`),
			References: []sr.SchemaReference{{Name: "geo.Spot", Subject: s.prefix + "spot", Version: 1}},
		})
		s.send("in", append(header, 2, 4))
		s.Run("CREATE TABLE trips" + s.table("in", "avro-confluent"))
		s.Select("SELECT * FROM trips").Expect("+I[[1] [2]]").ExpectEnd()
	})
}

func TestKeysAreInferredFromTheirOwnSubject(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	clause := s.topicOf("upsert-kafka", "out", "value.fields-include", "EXCEPT_KEY",
		"key.format", "avro-confluent", "key.avro-confluent.url", s.registry.URL(),
		"value.format", "avro-confluent", "value.avro-confluent.schema-registry.url", s.registry.URL())
	s.Run("CREATE TABLE sink (word STRING PRIMARY KEY NOT ENFORCED, n BIGINT)" + clause +
		"INSERT INTO sink VALUES ('a', 1), ('b', 2), ('a', 3); CREATE TABLE source" + clause)
	s.Select("SELECT * FROM source ORDER BY word").Expect("+I[a 3]", "+I[b 2]").ExpectEnd()
	if key, _ := s.registry.GetSchema("out-key", 1); !strings.Contains(key.Schema.Schema, `"word","type":"string"`) {
		t.Errorf("the key's schema is %s", key.Schema.Schema)
	}
}

func TestARegistrysOutageIsWaitedOut(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	var down atomic.Bool
	s.registry.Intercept(func(w http.ResponseWriter, _ *http.Request) bool {
		isDown := down.Load()
		if isDown {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		return isDown
	})
	clause := s.topic("out", "format", "avro-confluent", "avro-confluent.url", s.registry.URL())
	s.Run("CREATE TABLE t (n INT)" + clause + "INSERT INTO t VALUES (1)")
	down.Store(true)
	go func() {
		s.AwaitWarning("does not answer now, and will be tried again: status 503")
		down.Store(false)
	}()
	s.Select("SELECT * FROM t").Expect("+I[1]").ExpectEnd()

	down.Store(true)
	s.ExpectError("CREATE TABLE u"+s.topic("out", "format", "avro-confluent", "avro-confluent.url", s.registry.URL(),
		"avro-confluent.connect-timeout", "100 ms"), "did not answer within 100ms")
}

func TestARegistryWithTLSAndCredentials(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		if user+":"+password != "app:hunter2" && r.Header.Get("Authorization") != "Bearer hunter2" {
			http.Error(w, `{"error_code":401,"message":"no such password as `+password+`"}`, http.StatusUnauthorized)
			return
		}
		s.registry.Handler().ServeHTTP(w, r)
	}))
	defer server.Close()
	trusted := filepath.Join(t.TempDir(), "ca.pem")
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	harness.Must(t, os.WriteFile(trusted, certificate, 0o600))
	insert := func(url string, options ...string) string {
		for i := 0; i < len(options); i += 2 {
			options[i] = "avro-confluent." + options[i]
		}
		return "DROP TABLE IF EXISTS t; CREATE TABLE t (n INT)" +
			s.topic("out", append(options, "format", "avro-confluent", "avro-confluent.url", url)...) +
			"INSERT INTO t VALUES (1)"
	}
	const trust = "ssl.truststore.location"
	withUser := func(user string) string { return strings.Replace(server.URL, "//", "//"+user+"@", 1) }
	s.Run(insert(server.URL, trust, trusted, "basic-auth.user-info", "app:hunter2"))
	s.Run(insert(withUser("app:hunter2"), trust, trusted))
	s.Run(insert(server.URL, trust, trusted, "bearer-auth.token", "hunter2"))
	s.Select("SELECT COUNT(*) FROM t ORDER BY 1").Expect("+I[3]").ExpectEnd()
	shown := strings.Join(changes(t, s.Database, "SHOW CREATE TABLE t"), "")
	for _, err := range []error{
		s.ExpectError(insert(withUser("app:hunter2")), "certificate"),
		s.ExpectError(insert(withUser("app:hunter3"), trust, trusted), "access is refused (401)"),
		s.ExpectError(insert(withUser("app:hunter/2")), "must be like"),
	} {
		shown += err.Error()
	}
	if strings.Contains(shown+s.Warnings(), "hunter") {
		t.Errorf("a secret is in %s", shown+s.Warnings())
	}
}

// connectEvents is as Kafka Connect's Avro converter describes Debezium's events.
var connectEvents = recordOf("shop.items.Envelope",
	`{"name":"before","default":null,"type":["null",`+recordOf("Value",
		`{"name":"id","type":"int"}`, `{"name":"notes","type":"string"}`,
		`{"name":"seen","type":{"type":"long","connect.name":"io.debezium.time.MicroTimestamp"}}`,
		`{"name":"paid","type":{"type":"string","connect.name":"io.debezium.time.ZonedTimestamp"}}`,
		`{"name":"amount","type":["null",`+recordOf("io.debezium.data.VariableScaleDecimal",
			`{"name":"scale","type":"int"}`, `{"name":"value","type":"bytes"}`)+`]}`)+`]}`,
	`{"name":"after","default":null,"type":["null","Value"]}`,
	`{"name":"source","type":`+recordOf("Source",
		`{"name":"ts_ms","type":"long"}`, `{"name":"table","type":"string"}`)+`}`,
	`{"name":"op","type":"string"}`, `{"name":"ts_ms","type":["null","long"],"default":null}`)

func TestDebeziumsOwnEvents(t *testing.T) {
	onBoth(t, func(s subjects) {
		message := s.avroWriter("in", connectEvents)
		event := func(op string, before, after any) []byte {
			source := fields{"ts_ms": 1000, "table": "items"}
			return message(fields{"op": op, "before": before, "after": after, "source": source, "ts_ms": nil})
		}
		row := func(notes string, seen int64) fields {
			return fields{"id": 1, "notes": notes, "seen": seen, "paid": "1970-01-01T02:00:00+01:00",
				"amount": fields{"scale": 1, "value": []byte{0xf1}}}
		}
		s.send("in", event("r", nil, row("long", 1)), event("u", nil, row("__debezium_unavailable_value", 2)),
			event("d", fields{"id": 1, "notes": "", "seen": 0, "paid": "", "amount": nil}, nil), nil)

		const format = "debezium-avro-confluent"
		s.Run("CREATE TABLE inferred" + s.table("in", format))
		expect(s.t, columnTypes(s.t, s.Database, "inferred"),
			"id INT", "notes STRING", "seen TIMESTAMP(6)", "paid TIMESTAMP_LTZ(6)", "amount STRING")
		s.Select("SELECT id FROM inferred").Expect("+I[1]").ExpectError("declare the table's PRIMARY KEY")

		s.Run("CREATE TABLE keyed (id INT PRIMARY KEY NOT ENFORCED, notes STRING, seen TIMESTAMP(6), " +
			"paid TIMESTAMP_LTZ(0), amount DOUBLE, origin STRING METADATA FROM 'value.source.table' VIRTUAL)" +
			s.table("in", format))
		const values = "[long 1970-01-01 00:00:00.00000%d 1970-01-01 01:00:00 -1.5 items]"
		first, second := fmt.Sprintf(values, 1), fmt.Sprintf(values, 2)
		s.Select("SELECT notes, CAST(seen AS STRING), CAST(paid AS STRING), amount, origin FROM keyed").
			Expect("+I"+first, "-U"+first, "+U"+second, "-D"+second).ExpectEnd()
	})
}
