package json

import (
	"fmt"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/connector/format"
)

// sampleRecords is how many records of a file's head are compared with the columns.
const sampleRecords = 200

// doubts tells where the keys of a file's first records suggest that values go unread. A key that
// is merely absent gives none, since records are often sparse.
func doubts(data []byte, records []format.Span, request format.Request) (notices []string) {
	keys := keysOf(data, records[:min(len(records), sampleRecords)])
	places := format.Match(request.Fields, keys)
	if len(keys) > 0 && len(request.Wanted) > 0 && !request.Inferred && slices.Max(places) < 0 {
		return []string{fmt.Sprintf("its first records have none of the table's columns, which are NULL there; "+
			"their keys are %.400q", strings.Join(keys, ", "))}
	}
	for _, f := range request.Wanted {
		name := request.Fields[f].Name
		if !request.Inferred && places[f] >= 0 && !strings.EqualFold(name, keys[places[f]]) {
			notices = append(notices, fmt.Sprintf(
				"column %s is NULL where the key is spelt %q; give the column that name", name, keys[places[f]]))
		}
	}
	return notices
}

// keysOf returns the records' keys in the order first seen.
func keysOf(data []byte, records []format.Span) (keys []string) {
	var members []member
	seen := map[string]bool{}
	for _, record := range records {
		if readObject(data, record, &members) != nil {
			continue
		}
		for _, m := range members {
			if key := string(unescaped(m.key.Of(data))); !seen[key] {
				keys, seen[key] = append(keys, key), true
			}
		}
	}
	return keys
}
