package state

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/streamsql/streamsql/internal/diag"
	"github.com/streamsql/streamsql/state/internal/block"
)

// Change is what one commit does, all or nothing.
type Change struct {
	// Meta sets metadata. A nil value deletes its key.
	Meta map[string][]byte
	// Scopes are named scopes to save. Nothing else may use them during the call.
	Scopes []*Scope
	// Drop names scopes to delete. Open ones are closed.
	Drop []string
}

// Commit makes a change durable. After an error, roll its scopes back or close them.
func (db *DB) Commit(change Change) error {
	finish, err := db.prepare(change)
	if err != nil {
		return err
	}
	return finish()
}

// Checkpoint is Commit with the writing done behind: the scopes may be used again when it returns,
// and the channel gives the outcome once, when the change is durable.
func (db *DB) Checkpoint(change Change) <-chan error {
	done := make(chan error, 1)
	if finish, err := db.prepare(change); err != nil {
		done <- err
	} else {
		db.checkpoints.Go(func() { done <- finish() })
	}
	return done
}

// prepare captures a change, and returns the function that writes it.
func (db *DB) prepare(change Change) (finish func() error, err error) {
	roots := map[string][]byte{}
	for key, value := range change.Meta {
		roots[metaPrefix+key] = value
	}
	scopes, err := db.freeze(change.Scopes)
	if err != nil {
		return nil, err
	}
	for _, scope := range scopes {
		roots[scopePrefix+scope.family.name] = []byte{} // until its blocks have been written
	}
	for _, name := range change.Drop {
		roots[scopePrefix+name] = nil
	}
	var edits []block.Edit
	for name, root := range roots {
		edits = append(edits, block.Edit{Owner: db.store.Owner(name), Root: root})
	}
	commit := db.store.Prepare(edits)
	return func() (err error) {
		defer diag.Recover(&err)
		for _, scope := range scopes {
			err = cmp.Or(err, scope.write(commit.Part(scope.family.owner)))
		}
		if err != nil {
			commit.Abort()
			return err
		}
		if err := commit.Finish(); err != nil {
			return err
		}
		for _, name := range change.Drop {
			if dropped := db.opened(name); dropped != nil {
				err = errors.Join(err, dropped.Close())
			}
		}
		return err
	}, nil
}

// freeze freezes each of the scopes, which may be listed more than once.
func (db *DB) freeze(scopes []*Scope) (all []*frozen, err error) {
	for i, scope := range scopes {
		if slices.Contains(scopes[:i], scope) {
			continue
		}
		one, err := db.freezeOne(scope)
		if err != nil {
			for _, earlier := range all {
				earlier.end(err)
			}
			return nil, err
		}
		all = append(all, one)
	}
	return all, nil
}

func (db *DB) freezeOne(scope *Scope) (*frozen, error) {
	if db.opened(scope.family.name) != scope {
		return nil, errors.New("only a named scope that is open can be committed")
	}
	one, err := scope.freeze()
	if err != nil {
		return nil, fmt.Errorf("cannot save %s: %w", scope.family.name, err)
	}
	return one, nil
}
