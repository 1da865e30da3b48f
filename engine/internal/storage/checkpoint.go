package storage

import (
	"encoding/json"
	"strconv"

	"github.com/streamsql/streamsql/catalog"
	"github.com/streamsql/streamsql/state"
)

// viewPrefix and a view's ID make the key of its savedView.
const viewPrefix = "view/"

// savedView is what a checkpoint records of a view beside its scope. It is part of the storage format.
// A view of format 1 has none, which stands for the zero value.
type savedView struct {
	Generation int `json:"generation,omitempty"`
	// Stale is set if the scope has rows but no state to go on from.
	Stale   bool   `json:"stale,omitempty"`
	Failure string `json:"failure,omitempty"`
	Clocked bool   `json:"clocked,omitempty"`
}

func viewKey(id catalog.ID) string { return viewPrefix + strconv.FormatInt(int64(id), 10) }

// checkpoint saves all that has changed up to a round, in one commit.
func (s *Store) checkpoint(r *round) error {
	s.saving.Lock()
	defer s.saving.Unlock()
	edit := r.catalog.Since(r.previous.catalog)
	meta, err := r.catalog.Records(edit)
	if err != nil {
		return err
	}
	change := state.Change{Meta: meta}
	for _, dropped := range edit.Drop {
		if dropped.Materialized != nil {
			meta[viewKey(dropped.ID)] = nil
		}
	}
	var saving []*content
	for _, table := range s.tables {
		if table.dirty {
			saving = append(saving, table)
		}
	}
	for _, v := range s.views {
		if err := v.checkpoint(&change); err != nil {
			return err
		}
		if v.content.dirty {
			saving = append(saving, v.content)
		}
	}
	for _, c := range saving {
		change.Scopes = append(change.Scopes, c.scope)
	}
	for _, c := range s.retired {
		change.Drop = append(change.Drop, c.scopeName())
		if c.object.Materialized != nil && c.object.Materialized.Endless {
			change.Drop = append(change.Drop, backlogName(c))
		}
	}
	if err := s.log.truncate(change, r.next.epoch); err != nil {
		return err
	}
	for _, c := range saving {
		c.saved, c.dirty = true, false
	}
	for _, v := range r.locked {
		if v.live && v.running {
			v.query.Checkpointed()
		}
	}
	for _, c := range s.retired {
		s.generations.give(c.generation)
	}
	s.retired, s.unsaved = nil, false
	return nil
}

// checkpoint adds to a change what is new in the view's record and in its backlog.
func (v *view) checkpoint(change *state.Change) (err error) {
	if v.backlog != nil {
		if v.running || v.stale {
			v.backlog.clear()
		}
		v.backlog.addTo(change)
	}
	record := savedView{Generation: v.content.generation, Stale: v.stale, Clocked: v.clocked}
	if v.stale && v.failure != nil {
		record.Failure = MessageOf(v.failure)
	}
	if record != v.record {
		v.record = record
		change.Meta[viewKey(v.id)], err = json.Marshal(record)
	}
	return err
}
