package formats

import (
	"encoding/hex"
	"encoding/json"
	"flag"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/twmb/franz-go/pkg/sr"

	"github.com/streamsql/streamsql/tests/internal/harness"
)

var record = flag.Bool("record", false, "write what Flink gives to testdata/flink")

// sample is some rows in one format. testdata/flink has what Flink writes for them, as NAME.messages or NAME.avro,
// the schema that it registers, as NAME.avsc, and the rows that it reads back, as NAME.jsonl.
type sample struct {
	name, columns string
	// rows names a file of changes in testdata. Without one, the messages are in testdata and are only read.
	rows   string
	format string
	// options are those of both engines, and own are those that only this one has.
	options, own map[string]string
	isFile       bool
}

const (
	typeColumns = "id BIGINT NOT NULL, flag BOOLEAN, tiny TINYINT, small SMALLINT, whole INT, ratio FLOAT, " +
		"`real` DOUBLE, price DECIMAL(8, 2), wide DECIMAL(38, 10), name STRING, `blob` BYTES, born DATE, " +
		"alarm TIME(0), seen TIMESTAMP(3), tags ARRAY<STRING>, stock MAP<STRING, INT>, counts MAP<STRING, BIGINT>, " +
		"address ROW<city STRING, spot ROW<lat DOUBLE>>, lines ARRAY<ROW<item STRING, sizes ARRAY<INT>>>"
	timeColumns   = "wall TIMESTAMP(3), moment TIMESTAMP_LTZ(3)"
	changeColumns = "id INT NOT NULL, name STRING, price DECIMAL(6, 2), seen TIMESTAMP(3)"
	orderColumns  = "id BIGINT, note STRING, gift BOOLEAN, weight FLOAT, total DOUBLE, token BYTES, state STRING, " +
		"earlier INT, drift INT, slot INT, hash BIGINT, depth INT, `rank` INT, sizes ARRAY<INT>, tags ARRAY<STRING>, " +
		"lines ARRAY<ROW<item STRING, `count` INT>>, stock MAP<STRING, BIGINT>, " +
		"price ROW<currency STRING, cents BIGINT>, placed ROW<seconds BIGINT, nanos INT>, card STRING, voucher BIGINT"
	readingColumns = "id INT, level BIGINT, label STRING, unit STRING, samples ARRAY<DOUBLE>, marks ARRAY<BIGINT>, " +
		"place ROW<room STRING>, places MAP<STRING, ROW<room STRING>>"
	cardSchema = `{"type":"record","name":"Card","namespace":"games","fields":[` +
		`{"name":"suit","type":{"type":"enum","name":"Suit","symbols":["SPADES","HEARTS"]}},` +
		`{"name":"points","type":"int"},{"name":"owner","type":["string","null"]}]}`
)

type options = map[string]string

var (
	exactTimes  = options{"timestamp_mapping.legacy": "false"}
	shopFile    = options{"schema-file": "testdata/shop.proto"}
	legacyFile  = options{"schema-file": "testdata/legacy.proto"}
	orderClass  = "com.example.shop.Shop$Order"
	legacyClass = "legacy.Legacy$Reading"
)

var samples = []sample{
	{"avro", typeColumns, "types", "avro", nil, nil, false},
	{"avro-json", changeColumns, "items", "avro", options{"encoding": "json"}, nil, false},
	{"avro-times", timeColumns, "times", "avro", exactTimes, nil, false},
	{"file", typeColumns, "types", "avro", nil, nil, true},
	{"file-deflate", changeColumns, "items", "avro", options{"codec": "deflate"}, nil, true},
	{"file-null", changeColumns, "items", "avro", options{"codec": "null"}, nil, true},
	{"confluent", typeColumns, "types", "avro-confluent", nil, nil, false},
	{"confluent-schema", "suit STRING NOT NULL, points INT NOT NULL, owner STRING", "cards", "avro-confluent",
		options{"schema": cardSchema}, nil, false},
	{"debezium", changeColumns, "changes", "debezium-avro-confluent", nil, nil, false},
	{"canal", changeColumns, "changes", "canal-json", nil, nil, false},
	{"canal-log", changeColumns, "", "canal-json", options{"database.include": "sh.p", "table.include": "items"}, nil,
		false},
	{"maxwell", changeColumns, "changes", "maxwell-json", nil, nil, false},
	{"maxwell-log", changeColumns, "", "maxwell-json", nil, nil, false},
	{"proto3", orderColumns, "orders", "protobuf", options{"message-class-name": orderClass}, shopFile, false},
	{"proto3-defaults", orderColumns, "orders", "protobuf",
		options{"message-class-name": orderClass, "read-default-values": "true", "write-null-string-literal": "none"},
		shopFile, false},
	{"proto2", readingColumns, "readings", "protobuf", options{"message-class-name": legacyClass}, legacyFile, false},
	{"proto2-defaults", readingColumns, "readings", "protobuf",
		options{"message-class-name": legacyClass, "read-default-values": "true"}, legacyFile, false},
}

func (c sample) isText() bool     { return strings.HasSuffix(c.format, "json") }
func (c sample) registers() bool  { return strings.HasSuffix(c.format, "confluent") }
func (c sample) rowsPath() string { return filepath.Join("testdata", c.rows+".jsonl") }

// dataIn returns the path of the sample's bytes in a folder.
func (c sample) dataIn(folder string) string {
	switch {
	case c.rows == "":
		return filepath.Join("testdata", c.name+".messages")
	case c.isFile:
		return filepath.Join(folder, c.name+".avro")
	default:
		return filepath.Join(folder, c.name+".messages")
	}
}

// sharedOptions has the options without the format's name.
func (c sample) sharedOptions(s *site) options {
	shared := options{}
	maps.Copy(shared, c.options)
	if c.registers() {
		shared["url"], shared["subject"] = s.registry.URL(), "sample"
	}
	return shared
}

// declare makes a table of the sample in a topic, or in a file.
func (c sample) declare(s *site, topic, path string) {
	list := []string{"format", c.format}
	for _, some := range []options{c.sharedOptions(s), c.own} {
		for key, value := range some {
			list = append(list, c.format+"."+key, value)
		}
	}
	clause := s.topic(topic, list...)
	if c.isFile {
		clause = with(append(list, "path", path)...)
	}
	s.Run("CREATE TABLE `" + topic + "` (" + c.columns + ")" + clause)
}

// declareRows makes a table of a file of Debezium's events. It only gains rows, unless the sample's format has changes.
func (c sample) declareRows(s *site, name, path string) {
	if c.isText() || strings.HasPrefix(c.format, "debezium") {
		s.Run("CREATE TABLE " + name + " (" + c.columns + ")" + with("path", path, "format", "debezium-json"))
		return
	}
	s.Run("CREATE TABLE " + name + "_events (after ROW<" + c.columns + ">)" + with("path", path, "format", "json"))
	var columns []string
	for _, column := range columnTypes(s.t, s.Database, "`out`") {
		columns = append(columns, "e.after.`"+strings.Fields(column)[0]+"`")
	}
	s.Run("CREATE VIEW " + name + " AS SELECT " + strings.Join(columns, ", ") + " FROM " + name + "_events e")
}

func lines(t *testing.T, path string) []string {
	data, err := os.ReadFile(path)
	harness.Must(t, err)
	return strings.Split(strings.TrimSuffix(string(data), "\n"), "\n")
}

// write has this engine write the sample's rows to a folder.
func (c sample) write(s *site, folder string) {
	c.declareRows(s, "given", c.rowsPath())
	s.Run("INSERT INTO `out` SELECT * FROM given")
	if c.isFile {
		return
	}
	var text strings.Builder
	for _, value := range s.values("out") {
		if !c.isText() {
			value = hex.AppendEncode(nil, value)
		}
		text.Write(append(value, '\n'))
	}
	harness.Must(s.t, os.WriteFile(c.dataIn(folder), []byte(text.String()), 0o600))
}

// check reads the bytes that Flink wrote to a folder, and expects the rows that Flink read from them.
func (c sample) check(s *site, folder string) {
	t := s.t
	var messages []string
	if !c.isFile {
		messages = lines(t, c.dataIn(folder))
	}
	for _, line := range messages {
		message, err := []byte(line), error(nil)
		if !c.isText() {
			message, err = hex.AppendDecode([]byte{}, message)
		}
		harness.Must(t, err)
		s.send("in", message)
	}
	c.declare(s, "in", c.dataIn(folder))
	c.declareRows(s, "wanted", filepath.Join(folder, c.name+".jsonl"))
	want := changes(t, s.Database, "SELECT * FROM wanted")
	if diff := cmp.Diff(want, changes(t, s.Database, "SELECT * FROM `in`")); diff != "" || len(want) == 0 {
		t.Errorf("of %d changes (-Flink +ours):\n%s", len(want), diff)
	}
}

func TestFlinksBytesAreReadAndWritten(t *testing.T) {
	const recorded = "testdata/flink"
	for _, c := range samples {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s, ours := newSite(t), t.TempDir()
			if c.registers() {
				schema := lines(t, filepath.Join(recorded, c.name+".avsc"))[0]
				s.registry.SeedSchema("sample", 1, 1, sr.Schema{Schema: schema})
			}
			c.declare(s, "out", c.dataIn(ours))
			c.check(s, recorded)
			if c.rows == "" {
				return
			}
			c.write(s, ours)
			switch {
			case c.isFile:
				want := changes(t, s.Database, "SELECT * FROM wanted")
				if diff := cmp.Diff(want, changes(t, s.Database, "SELECT * FROM `out`")); diff != "" {
					t.Errorf("our own file (-Flink +ours):\n%s", diff)
				}
			case !c.isText() && c.options["encoding"] != "json": // JSON has many spellings
				// The same id shows that the schema is Flink's too.
				if diff := cmp.Diff(lines(t, c.dataIn(recorded)), lines(t, c.dataIn(ours))); diff != "" {
					t.Errorf("the messages (-Flink +ours):\n%s", diff)
				}
			}
		})
	}
}

// job is one for Transcode.java.
type job struct {
	Columns string  `json:"columns"`
	Format  string  `json:"format"`
	From    string  `json:"from"`
	To      string  `json:"to"`
	Options options `json:"options"`
	Writes  bool    `json:"writes"`
	IsFile  bool    `json:"isFile"`
}

// TestWithRealFlink has each engine read what the other writes.
func TestWithRealFlink(t *testing.T) {
	if os.Getenv("STREAMSQL_FLINK_FORMATS") == "" {
		t.Skip("set STREAMSQL_FLINK_FORMATS=1 to run Flink's formats, which needs Java and Maven")
	}
	theirs, ours := t.TempDir(), t.TempDir()
	if *record {
		theirs = "testdata/flink"
	}
	var jobs []job
	sites := map[string]*site{}
	for _, c := range samples {
		s := newSite(t)
		sites[c.name] = s
		add := func(from, to string, writes bool) {
			jobs = append(jobs, job{c.columns, c.format, from, to, c.sharedOptions(s), writes, c.isFile})
		}
		c.declare(s, "out", c.dataIn(ours))
		if c.rows != "" {
			c.write(s, ours)
			add(c.rowsPath(), c.dataIn(theirs), true)
			add(c.dataIn(ours), filepath.Join(ours, c.name+".jsonl"), false)
		}
		add(c.dataIn(theirs), filepath.Join(theirs, c.name+".jsonl"), false)
	}
	encoded, err := json.Marshal(jobs)
	harness.Must(t, err)
	harness.Must(t, os.WriteFile(filepath.Join(ours, "jobs.json"), encoded, 0o600))
	if output, err := exec.Command("../../scripts/flink-formats", ours+"/jobs.json").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	for _, c := range samples {
		t.Run(c.name, func(t *testing.T) {
			s := sites[c.name]
			s.t, s.Database = t, harness.Open(t, "", "")
			if c.registers() {
				registered, _ := s.registry.GetSchema("sample", 1)
				text := []byte(registered.Schema.Schema + "\n")
				harness.Must(t, os.WriteFile(filepath.Join(theirs, c.name+".avsc"), text, 0o600))
				if second, differs := s.registry.GetSchema("sample", 2); differs {
					t.Errorf("Flink registered another schema than ours: %s", second.Schema.Schema)
				}
			}
			c.declare(s, "out", c.dataIn(ours))
			c.check(s, theirs)
			if c.rows == "" {
				return
			}
			readFrom := func(folder string) []string { return lines(t, filepath.Join(folder, c.name+".jsonl")) }
			if diff := cmp.Diff(readFrom(theirs), readFrom(ours)); diff != "" {
				t.Errorf("what Flink reads from (-its own bytes +ours):\n%s", diff)
			}
		})
	}
}
