package export

import (
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/connector/filesystem"
	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/connector"
)

// withClause is a table's options, in order.
type withClause []connector.Option

func (w withClause) get(key string) (string, bool) {
	if i := slices.IndexFunc(w, func(o connector.Option) bool { return o.Key == key }); i >= 0 {
		return w[i].Value, true
	}
	return "", false
}

// take removes an option, and returns its value.
func (w *withClause) take(key string) string {
	value, _ := w.get(key)
	*w = slices.DeleteFunc(*w, func(o connector.Option) bool { return o.Key == key })
	return value
}

// lead puts an option first.
func (w *withClause) lead(key, value string) {
	w.take(key)
	*w = slices.Insert(*w, 0, connector.Option{Key: key, Value: value})
}

// suggest adds an option unless it is there.
func (w *withClause) suggest(key, value string) {
	if _, ok := w.get(key); !ok {
		*w = append(*w, connector.Option{Key: key, Value: value})
	}
}

// ownCSVOptions are those that Flink 2.2 lacks, after "csv.".
var ownCSVOptions = []string{
	"allow-trailing-comma", "date-order", "decimal-separator", "empty-string-as-null", "fail-on-missing-columns",
	"ignore-trailing-unmappable", "skip-empty-rows", "trim-spaces",
}

// options spells the WITH clause. For files that are read below a header, it also returns their layout.
func (d *definition) options() (lines []string, header *format.Tabulation) {
	with, traits := d.normalOptions(), d.table.Connector.Traits()
	d.keyed = d.table.Key != nil
	switch traits.Name {
	case "filesystem":
		header = d.fileOptions(&with)
	case "kafka", "upsert-kafka":
		d.kafkaOptions(&with, traits)
	case "postgres-cdc":
		with.suggest("schema-name", "public")
		with.suggest("decoding.plugin.name", "pgoutput")
		d.warn("Flink reads %s by itself, so it needs a 'slot.name' of its own, and its transactions are not whole",
			d.table.Name)
	case "jdbc":
		if guarantee, _ := with.get("sink.delivery-guarantee"); guarantee != "" {
			d.refuse("Flink's jdbc connector has no 'sink.delivery-guarantee', which %s sets", d.table.Name).
				WithHint("remove it")
		}
	case "datagen":
		d.warn("%s is made up by datagen, and Flink makes up other rows", d.table.Name)
	case "faker":
		d.warn("%s needs the flink-faker jar, which makes up other rows", d.table.Name)
	case "print":
		d.warn("%s prints to the output of Flink's task managers", d.table.Name)
	case "stdin":
		d.refuse("%s reads standard input, and a Flink job has none", d.table.Name).
			WithHint("put the rows in a file or a Kafka topic")
	}
	if traits.MaxJump > 0 {
		d.refuse("Flink has nothing like the 'scan.watermark.max-jump' of %s", d.table.Name).WithHint("remove it")
	}
	with.lead("connector", traits.Name)
	for _, scope := range []string{"", "key.", "value."} {
		switch name, _ := with.get(scope + "format"); name {
		case "csv":
			d.csvOptions(&with, scope+"csv.")
		case "avro":
			d.avroOptions(&with, scope+"avro.", traits.Files)
		case "avro-confluent", "debezium-avro-confluent":
			d.registryOptions(&with, scope+name+".")
		case "protobuf":
			d.protobufOptions(&with, scope+"protobuf.")
		}
	}
	if traits.SkipUnreadable {
		d.warn("%s ignores parse errors: Flink counts none, and may keep such a row with NULL for the bad value",
			d.table.Name)
	}
	for _, option := range with {
		if connector.IsSecret(option.Key) {
			d.Secrets = append(d.Secrets, option.Value)
		}
		for _, span := range connector.URLSecrets(option.Value) {
			d.Secrets = append(d.Secrets, option.Value[span[0]:span[1]])
		}
		lines = append(lines, quoteText(option.Key)+" = "+quoteText(option.Value))
	}
	return lines, header
}

// normalOptions returns the table's options in the letter case that Flink insists on.
func (d *definition) normalOptions() withClause {
	with := withClause(slices.Clone(d.table.Options))
	for i, option := range with {
		key, value := strings.ToLower(option.Key), option.Value
		switch {
		case key == "format", key == "key.format", key == "value.format", strings.HasSuffix(key, ".kind"):
			value = strings.ToLower(value)
		case key == "key.fields":
			value = strings.Join(mapped(strings.Split(value, ";"), d.declaredName), ";")
		}
		if rest, ok := strings.CutPrefix(key, "fields."); ok {
			column, property, _ := strings.Cut(rest, ".")
			key = "fields." + d.declaredName(column) + "." + property
		}
		with[i].Key, with[i].Value = key, value
	}
	return with
}

func (d *definition) declaredName(name string) string {
	if ordinal, ok := d.table.Ordinal(strings.TrimSpace(name)); ok {
		return d.table.Columns[ordinal].Name
	}
	return name
}

func (d *definition) csvOptions(with *withClause, prefix string) {
	if strings.EqualFold(with.take(prefix+"header"), "true") && d.isWritten() {
		d.warn("Flink writes no CSV header to %s", d.table.Name)
	}
	if !strings.EqualFold(with.take(prefix+"empty-string-as-null"), "false") {
		with.suggest(prefix+"null-literal", "")
	}
	for _, name := range ownCSVOptions {
		if value := with.take(prefix + name); value != "" {
			d.warn("option '%s%s' of %s is left out: Flink has none like it, and may fail to read the rows",
				prefix, name, d.table.Name)
		}
	}
}

func (d *definition) isWritten() bool { return d.written[strings.ToLower(d.table.Name)] }

func (d *definition) fileOptions(with *withClause) (header *format.Tabulation) {
	request := connector.ReadRequest{Layout: d.table.Layout()}
	request.MemoryLimit, request.TimeZone = d.settings.MemoryLimit, d.settings.TimeZone
	files, err := filesystem.Inspect(d.ctx, d.table.Options, request)
	name, charset := d.table.Name, strings.ToLower(with.take("encoding"))
	with.take("follow")
	with.take("reload")
	switch {
	case err != nil && !d.isWritten():
		d.refuse("%v", err)
	case files.Tailed:
		d.refuse("Flink cannot follow a growing file or a pipe, as %s does", name).
			WithHint("put whole files in a folder and set 'source.monitor-interval', or use Kafka")
	case files.Reloaded:
		d.refuse("Flink cannot read a file again when it is replaced, as %s does", name).WithHint("remove 'reload'")
	case charset != "" && charset != "utf-8" && charset != "utf8":
		d.refuse("Flink reads only UTF-8, and %s has the encoding '%s'", name, charset)
	case files.OneFile && d.isWritten():
		d.warn("%s is one file here, but Flink writes a folder of uncompressed parts at %s", name, files.Path)
	}
	if files.Format == "parquet" {
		with.suggest("parquet.utc-timezone", "true")
		d.warn("%s is Parquet, for which Flink needs flink-sql-parquet and Hadoop's jars", name)
	}
	with.lead("format", files.Format)
	if files.Glob {
		if _, given := with.get("source.path.regex-pattern"); given || files.StoreOptions != nil {
			d.refuse("Flink has no globs, and the path of %s is one", name).
				WithHint("name the folder, and pick its files with 'source.path.regex-pattern'")
		}
		var pattern string
		files.Path, pattern = globAsPattern(files.Path)
		with.suggest("source.path.regex-pattern", pattern)
	}
	d.pathOptions(with, files)
	for i, place := range format.Match(request.Fields, files.Keys) {
		if column := request.Fields[i].Name; place >= 0 && files.Keys[place] != column {
			d.warn("Flink matches JSON keys exactly, so %s.%s will be NULL: the file calls it %q",
				name, column, files.Keys[place])
		}
	}
	if files.Format != "csv" {
		return nil
	}
	return d.tabulation(with, files)
}

func (d *definition) pathOptions(with *withClause, files filesystem.Inspection) {
	if files.StoreOptions == nil {
		d.warn("the paths are this machine's: every machine of the Flink cluster must have the same files there")
		with.lead("path", "file://"+filepath.ToSlash(files.Path))
		return
	}
	for _, key := range files.StoreOptions {
		with.take(key)
	}
	d.warn("%s is in S3, for which Flink needs a plugin and the 's3.*' options in its own configuration", d.table.Name)
	with.lead("path", files.Path)
}

// tabulation adds the delimiter of CSV files, and returns their layout if they have a header.
func (d *definition) tabulation(with *withClause, files filesystem.Inspection) *format.Tabulation {
	layout := format.Tabulation{Delimiter: ','}
	switch header, _ := with.get("csv.header"); {
	case len(files.Tables) > 0:
		layout = files.Tables[0]
	case strings.EqualFold(header, "true"):
		fields := d.table.Layout().Fields
		layout.Header, layout.Places = format.Names(fields, false), format.Every(len(fields))
	}
	if len(files.Tables) == 0 && files.Ending == ".tsv" {
		layout.Delimiter = '\t'
	}
	if layout.Delimiter != ',' {
		with.suggest("csv.field-delimiter", strings.Replace(string(rune(layout.Delimiter)), "\t", `\t`, 1))
	}
	switch {
	case d.isWritten():
		if len(files.Tables) > 0 && layout.Header != nil {
			d.warn("%s has a CSV header, which Flink would read as a row", d.table.Name)
		}
	case layout.Titled:
		d.refuse("%s has text above its CSV header, which Flink would read as rows", d.table.Name).
			WithHint("remove those lines")
	case slices.Contains(layout.Places, -1),
		slices.ContainsFunc(files.Tables, func(t format.Tabulation) bool { return !reflect.DeepEqual(t, layout) }):
		d.refuse("the files of %s differ in their CSV headers or delimiters, and Flink reads all alike", d.table.Name).
			WithHint("declare a table for each layout, and join them with UNION ALL")
	case layout.Header != nil:
		d.warn("%s has a CSV header, which Flink reads as a row, "+
			"so its fields are read as text, and queries leave that row out", d.table.Name)
		return &layout
	}
	return nil
}

// globAsPattern returns the folder that holds all of a glob's files, and a regular expression for their paths.
func globAsPattern(glob string) (folder, pattern string) {
	glob = filepath.ToSlash(glob)
	folder = glob[:strings.LastIndexByte(glob[:strings.IndexAny(glob, "*?[")], '/')+1]
	pattern = globParts.ReplaceAllStringFunc(glob, func(part string) string {
		switch {
		case part == "**/":
			return "(.*/)?"
		case part == "*":
			return "[^/]*"
		case part == "?":
			return "[^/]"
		case len(part) > 2 && part[0] == '[':
			return part
		default:
			return regexp.QuoteMeta(part)
		}
	})
	return folder, pattern + "(/.*)?" // a folder that matches stands for its files
}

var globParts = regexp.MustCompile(`(?s)\*\*/|\[[^\]]+\]|.`)
