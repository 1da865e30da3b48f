// Package holds records how much of a server's log, such as PostgreSQL's, each job and view may still need.
// A hold belongs to the scope that has the query's state, and counts for as long as that exists.
package holds

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/streamsql/streamsql/internal/connector"
	"github.com/streamsql/streamsql/state"
)

// keyPrefix starts the metadata key of each record. Both are part of the storage format.
const keyPrefix = "hold/"

type record struct {
	Scope string `json:"scope"`
	connector.Hold
}

func keyOf(scope, anchor string) string { return keyPrefix + scope + "/" + anchor }

// Registry has the holds of one database. It is safe for concurrent use.
type Registry struct {
	store *state.DB

	mu      sync.Mutex
	records map[string]record
	// logs has, for each anchor, a way to reach its server, if this process has found one.
	logs map[string]connector.Log
}

// Load reads the holds that a store has.
func Load(store *state.DB) (*Registry, error) {
	stored, err := store.Meta(keyPrefix)
	if err != nil {
		return nil, err
	}
	r := &Registry{store: store, records: map[string]record{}, logs: map[string]connector.Log{}}
	for key, encoded := range stored {
		var loaded record
		if err := json.Unmarshal(encoded, &loaded); err != nil {
			return nil, fmt.Errorf("the record %s is unreadable: %w", key, err)
		}
		r.records[key] = loaded
	}
	return r, nil
}

// Of returns the holds as the query with its state in a scope sees them.
func (r *Registry) Of(scope string) connector.Holds { return owner{r, scope} }

type owner struct {
	*Registry
	scope string
}

func (o owner) Set(hold connector.Hold, log connector.Log) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	key, held := keyOf(o.scope, hold.Anchor), record{Scope: o.scope, Hold: hold}
	encoded, err := json.Marshal(held)
	if err == nil {
		err = o.store.Commit(state.Change{Meta: map[string][]byte{key: encoded}})
	}
	if err == nil {
		o.records[key], o.logs[hold.Anchor] = held, log
	}
	return err
}

func (o owner) Positions(anchor string) (own, oldest uint64) {
	o.mu.Lock()
	defer o.mu.Unlock()
	own = o.records[keyOf(o.scope, anchor)].Position
	oldest = own
	for _, held := range o.records {
		if held.Anchor == anchor && o.store.HasScope(held.Scope) {
			oldest = min(oldest, held.Position)
		}
	}
	return own, oldest
}

// NoteTables looks up the tables of each hold, which lead to its server, before a statement that may drop
// them. It returns the names of those that it has found.
func (r *Registry) NoteTables(logOf func(table string) connector.Log) (found []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, held := range r.records {
		for _, table := range held.Tables {
			if log := logOf(table); log != nil {
				r.logs[held.Anchor], found = log, append(found, table)
			}
		}
	}
	return found
}

// Release forgets the holds of the queries that are gone, and of stopped ones whose tables have all gone
// since they were noted. It lets a server discard the log on which that leaves no hold. If that fails, the
// error says what to do by hand, and the hold stays for a later try for as long as one of its tables does.
func (r *Registry) Release(ctx context.Context, noted []string, exists func(table string) bool) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	isKept := func(table string) bool { return exists(table) || !slices.Contains(noted, table) }
	void, needed := map[string]record{}, map[string]bool{}
	for key, held := range r.records {
		if r.store.IsOpen(held.Scope) || r.store.HasScope(held.Scope) && slices.ContainsFunc(held.Tables, isKept) {
			needed[held.Anchor] = true
		} else {
			void[key] = held
		}
	}
	forgotten, faults := map[string][]byte{}, map[string]error{}
	for key, held := range void {
		if _, tried := faults[held.Anchor]; !tried && !needed[held.Anchor] {
			faults[held.Anchor] = r.release(ctx, held.Anchor)
		}
		if faults[held.Anchor] == nil || !slices.ContainsFunc(held.Tables, exists) {
			forgotten[key] = nil
			delete(r.records, key)
		}
	}
	errs := slices.Collect(maps.Values(faults))
	if len(forgotten) > 0 {
		errs = append(errs, r.store.Commit(state.Change{Meta: forgotten}))
	}
	return errors.Join(errs...)
}

func (r *Registry) release(ctx context.Context, anchor string) error {
	log := r.logs[anchor]
	if log == nil {
		return fmt.Errorf("no query needs the %s any more, and no table is declared through which to drop it; "+
			"drop it on the server, which keeps its log until then", anchor)
	}
	delete(r.logs, anchor)
	if err := log.Release(ctx, anchor); err != nil {
		return fmt.Errorf("could not drop the %s: %w", anchor, err)
	}
	return nil
}
