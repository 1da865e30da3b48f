package kafka

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/connector/format"
	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/internal/types"
)

// parts tells the formats where the keys and the values of messages are.
func (t *topicTable) parts(warn func(topic, message string)) (keys, values format.Topic) {
	values = format.Topic{Warn: warn}
	if len(t.topics) == 1 {
		values.Name = t.topics[0]
	}
	keys = values
	keys.InKey = true
	return keys, values
}

// Infer takes the columns from the schemas of the messages. Those that only the key has come first.
func (t *topicTable) Infer(ctx context.Context, _ int64) (layout connector.Layout, err error) {
	l := t.layout
	keys, values := t.parts(nil)
	layout.Fields, err = inferPart(ctx, l.value, values)
	if err != nil || l.key == nil || !l.upsert && l.keysInValue {
		return layout, err
	}
	ofKey, err := inferPart(ctx, l.key, keys)
	if err != nil {
		return layout, err
	}
	placeOf := func(field types.Field) int {
		return slices.IndexFunc(layout.Fields, func(f types.Field) bool {
			return strings.EqualFold(f.Name, l.keyPrefix+field.Name)
		})
	}
	for _, field := range slices.Backward(ofKey) {
		if placeOf(field) < 0 {
			field.Name = l.keyPrefix + field.Name
			layout.Fields = slices.Insert(layout.Fields, 0, field)
		}
	}
	if l.upsert {
		for _, field := range ofKey {
			layout.Key = append(layout.Key, placeOf(field))
		}
	}
	return layout, nil
}

func inferPart(ctx context.Context, codec format.Codec, in format.Topic) ([]types.Field, error) {
	fields, err := codec.Infer(ctx, in)
	if errors.Is(err, format.ErrNoSchema) {
		err = fmt.Errorf("messages in '%s' have no schema to infer columns from: declare this table's columns",
			codec.Traits().Name)
	}
	return fields, err
}
