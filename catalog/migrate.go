package catalog

import (
	"bytes"
	"encoding/json"
	"errors"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/state"
)

// scrubSecrets saves again the records in which storage format 1 left the secrets of a URL. Loading a
// Signature hides them.
func scrubSecrets(store *state.DB) error {
	change := state.Change{Meta: map[string][]byte{}}
	err := errors.Join(scrub[Object](store, objectPrefix, change.Meta), scrub[Job](store, jobPrefix, change.Meta))
	if err != nil || len(change.Meta) == 0 {
		return err
	}
	return store.Commit(change)
}

func scrub[T any](store *state.DB, prefix string, scrubbed map[string][]byte) error {
	records, err := store.Meta(prefix)
	if err != nil {
		return err
	}
	for key, stored := range records {
		var record T
		// JSON spells the & between a URL's parameters as an escape.
		text := string(bytes.ReplaceAll(stored, []byte(`\u0026`), []byte("&")))
		if len(connector.URLSecrets(text)) == 0 || json.Unmarshal(stored, &record) != nil {
			continue // an unreadable record is reported by whoever needs it
		}
		encoded, err := json.Marshal(record)
		if err != nil {
			return err
		}
		if !bytes.Equal(encoded, stored) {
			scrubbed[key] = encoded
		}
	}
	return nil
}
