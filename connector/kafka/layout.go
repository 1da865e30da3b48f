package kafka

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/connector/format/formats"
	"github.com/streamsql/streamsql/connector/format/raw"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
)

const valuePrefix = "value."

// messageLayout says which columns are in a message's key and in its value, and in what formats.
type messageLayout struct {
	upsert     bool
	key, value format.Codec // key may be nil
	// keyNames are 'key.fields'. An upsert table's key is its primary key instead.
	keyNames    []string
	keyPrefix   string
	keysInValue bool
}

func readMessageLayout(options *connector.Options, upsert bool) messageLayout {
	l := messageLayout{
		upsert: upsert, key: readFormat(options, "key."), value: readFormat(options, valuePrefix),
		keyPrefix:   options.String("key.fields-prefix", ""),
		keysInValue: options.Choice("value.fields-include", "ALL", "ALL", "EXCEPT_KEY") == "ALL",
	}
	if l.value == nil {
		l.value = readFormat(options, "")
	}
	if !upsert {
		l.keyNames = splitList(options.String("key.fields", ""), ";")
	}
	switch {
	case l.value == nil:
		options.Fail("format", "the table needs a 'format' or 'value.format', such as 'json'")
		l.value = format.TextCodec(raw.New(options, "raw."))
	case l.key == nil && (upsert || len(l.keyNames) > 0):
		options.Fail("key.format", "the table needs a 'key.format', such as 'json'")
	case l.key != nil && !upsert && len(l.keyNames) == 0:
		options.Fail("key.format", "'key.format' needs 'key.fields', which lists the key's columns as 'a;b'")
	case l.key != nil && l.key.Traits().Gives != connector.AppendOnly:
		options.Fail("key.format", "a key cannot be in a format of change events")
	case upsert && l.value.Traits().Gives != connector.AppendOnly:
		options.Fail("value.format", "upsert-kafka takes plain rows; change events go with 'connector' = 'kafka'")
	}
	return l
}

func readFormat(options *connector.Options, scope string) format.Codec {
	name := options.Choice(scope+"format", "", formats.CodecNames...)
	if name == "" {
		return nil
	}
	return formats.NewCodec(name, options, scope)
}

// part is the key or the value of a table's messages.
type part struct {
	// places are the indexes of its fields among the table's.
	places []int
	fields []types.Field
}

func (l messageLayout) split(table connector.Layout) (key, value part, err error) {
	key.places, err = l.keyPlaces(table)
	if err != nil {
		return key, value, err
	}
	for _, place := range key.places {
		field := table.Fields[place]
		field.Name = strings.TrimPrefix(field.Name, l.keyPrefix)
		key.fields = append(key.fields, field)
	}
	for place, field := range table.Fields {
		if l.keysInValue || !slices.Contains(key.places, place) {
			value.places, value.fields = append(value.places, place), append(value.fields, field)
		}
	}
	return key, value, errors.Join(
		raw.Check(format.TextOf(l.key), key.fields), raw.Check(format.TextOf(l.value), value.fields))
}

// within returns a table's layout as the part's format sees it.
func (p part) within(table connector.Layout) connector.Layout {
	own := func(places []int) (indexes []int) {
		for _, place := range places {
			if index := slices.Index(p.places, place); index >= 0 {
				indexes = append(indexes, index)
			}
		}
		return indexes
	}
	layout := connector.Layout{Table: table.Table, Fields: p.fields, Inferred: table.Inferred}
	layout.NotNull = own(table.NotNull)
	if key := own(table.Key); len(key) == len(table.Key) {
		layout.Key = key
	}
	return layout
}

func (l messageLayout) keyPlaces(table connector.Layout) (places []int, err error) {
	if l.upsert {
		if len(table.Key) == 0 {
			return nil, errors.New("an upsert-kafka table needs a PRIMARY KEY (...) NOT ENFORCED")
		}
		return table.Key, nil
	}
	for _, name := range l.keyNames {
		place := slices.IndexFunc(table.Fields, func(f types.Field) bool { return strings.EqualFold(f.Name, name) })
		if place < 0 {
			return nil, fmt.Errorf("'key.fields' names %s, which is not a stored column of %s", name, table.Table)
		}
		places = append(places, place)
	}
	return places, nil
}
