package catalog

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/expr"
	"github.com/streamsql/streamsql/internal/schema"
	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/types"
)

// Signature is what a definition or a job means, as lines that people can read. Two that differ only
// in spelling, or in where and as whom a connector connects, have equal signatures.
type Signature []string

var propertyLine = regexp.MustCompile(`^([^']*: )?'properties\.[^']*' = '`)

// UnmarshalJSON hides the secrets in URLs, which storage format 1 kept in clear, and drops the Kafka
// properties, of which it kept some.
func (s *Signature) UnmarshalJSON(data []byte) error {
	err := json.Unmarshal(data, (*[]string)(s))
	*s = slices.DeleteFunc(*s, propertyLine.MatchString)
	for i, line := range *s {
		if optionLine.MatchString(line) {
			(*s)[i] = connector.HideURLSecrets(line)
		}
	}
	return err
}

var optionLine = regexp.MustCompile(`^([^']*: )?'[^']*' = '`)

// SignatureOf returns all that decides the rows of a table.
func SignatureOf(table *schema.Table) Signature {
	lines := Signature{"read as a bounded table"}
	if table.Stream {
		lines[0] = "read as a stream"
	}
	name := func(ordinal int) string { return strings.ToLower(table.Columns[ordinal].Name) }
	for i, column := range table.Columns {
		lines = append(lines,
			strings.TrimSpace(fmt.Sprintf("column %d: %s %s %s", i+1, name(i), column.Type, Extras(column))))
		if column.Default != nil {
			lines = append(lines, name(i)+" has the DEFAULT "+expr.String(column.Default))
		}
		if column.NotNull {
			lines = append(lines, name(i)+" is NOT NULL")
		}
	}
	for i, ordinal := range table.Key {
		lines = append(lines, fmt.Sprintf("key column %d: %s", i+1, name(ordinal)))
	}
	for i, ordinal := range table.PartitionBy {
		lines = append(lines, fmt.Sprintf("partition column %d is %s", i+1, name(ordinal)))
	}
	if w := table.Watermark; w != nil {
		lines = append(lines,
			fmt.Sprintf("watermark on %s with a delay of %s", name(w.Column), settings.FormatDuration(w.Delay)))
	}
	var options []string
	for _, option := range FixedOptions(table.Options) {
		options = append(options, types.QuoteText(option.Key)+" = "+types.QuoteText(option.Value))
	}
	slices.Sort(options)
	return append(lines, options...)
}

// FixedOptions returns the options that bear on a table's rows, with keys in lower case and no secret.
func FixedOptions(options []connector.Option) (fixed []connector.Option) {
	for _, option := range options {
		if key := strings.ToLower(option.Key); !mayChange(key) {
			fixed = append(fixed, connector.Option{Key: key, Value: connector.HideURLSecrets(option.Value)})
		}
	}
	return fixed
}

// AccessOptions returns the other options, which say where and as whom to connect.
func AccessOptions(options []connector.Option) []connector.Option {
	return slices.DeleteFunc(slices.Clone(options), func(option connector.Option) bool {
		return !mayChange(strings.ToLower(option.Key))
	})
}

// Extras spells how a column that no record holds gets its values. It is empty for any other.
func Extras(column schema.Column) string {
	switch {
	case column.ProcessingTime:
		return "AS PROCTIME()"
	case column.Computed != nil:
		return "AS " + expr.String(column.Computed)
	case column.Virtual:
		return "METADATA FROM " + types.QuoteText(column.Metadata) + " VIRTUAL"
	case column.Metadata != "":
		return "METADATA FROM " + types.QuoteText(column.Metadata)
	default:
		return ""
	}
}

// mayChange reports whether an option has no bearing on the rows that a job has read or written.
func mayChange(key string) bool {
	isPrefix := func(prefix string) bool { return strings.HasPrefix(key, prefix) }
	return connector.IsSecret(key) || strings.HasSuffix(key, ".parallelism") ||
		slices.Contains([]string{"url", "hostname", "port", "username", "connect.timeout"}, key) ||
		slices.ContainsFunc([]string{"properties.", "s3.", "debezium.database."}, isPrefix)
}

// Under returns the signature as part of a larger one, each line saying what it is of.
func (s Signature) Under(name string) Signature {
	lines := make(Signature, len(s))
	for i, line := range s {
		lines[i] = strings.ToLower(name) + ": " + line
	}
	return lines
}

// Difference lists the first few lines that only one of the signatures has, each on a new line. It
// is empty if they are equal.
func (s Signature) Difference(now Signature) string {
	const shown = 4
	var difference strings.Builder
	list := func(label string, lines, others Signature) {
		others = slices.Sorted(slices.Values(others))
		lines = slices.DeleteFunc(slices.Clone(lines), func(line string) bool {
			_, found := slices.BinarySearch(others, line)
			return found
		})
		for _, line := range lines[:min(len(lines), shown)] {
			fmt.Fprintf(&difference, "\n  %s: %s", label, line)
		}
		if len(lines) > shown {
			fmt.Fprintf(&difference, "\n  and %d more", len(lines)-shown)
		}
	}
	list("was", s, now)
	list("now", now, s)
	return difference.String()
}
