package tables

import (
	"errors"

	"github.com/streamsql/streamsql/internal/vector"
)

// Insert appends rows, ignoring their kinds and positions. It may return a *DuplicateError.
func (t *Table) Insert(rows *vector.Batch) error {
	t.touch()
	if err := t.insert(rows, 0, rows.Len); err != nil {
		return err
	}
	return t.trim()
}

func (t *Table) insert(rows *vector.Batch, from, to int) error {
	for _, x := range t.indexes {
		for i := from; i < to; i++ {
			if err := t.enter(x, rows, i, t.nextID+int64(i-from)); err != nil {
				return err
			}
		}
	}
	return t.appendRows(rows, from, to)
}

func (t *Table) primaryKey() (*index, error) {
	at := t.indexNamed(PrimaryKey)
	if at < 0 {
		return nil, errors.New("the table has no primary key")
	}
	return t.indexes[at], nil
}

// Upsert inserts each row (+I), or replaces the one with the same PrimaryKey (-U, +U). It may
// return a *DuplicateError.
func (t *Table) Upsert(rows *vector.Batch, changes vector.Emit) error {
	primary, err := t.primaryKey()
	if err != nil {
		return err
	}
	t.touch()
	log := changelog{emit: changes}
	for i := range rows.Len {
		id, found, err := primary.find(rows, i)
		switch {
		case err != nil:
		case found:
			err = t.overwrite(id, rows, i, &log)
		default:
			log.add(vector.Insert, rows, i)
			err = t.insert(rows, i, i+1)
		}
		if err == nil {
			err = log.flushIfFull()
		}
		if err != nil {
			return err
		}
	}
	return t.finish(&log)
}

// overwrite replaces a row with row i, which has the same primary key.
func (t *Table) overwrite(id int64, rows *vector.Batch, i int, log *changelog) error {
	if log.emit == nil && len(t.indexes) == 1 {
		t.patch(id, rows, i)
		return nil
	}
	old, err := t.fetch([]int64{id})
	if err != nil {
		return err
	}
	if err := t.replace(id, old, 0, rows, i, log); err != nil {
		return err
	}
	return t.CheckUnique()
}

// Update replaces the rows with the given distinct IDs (-U, +U). They keep their IDs and places.
// Unique indexes are checked by CheckUnique, so that one statement may swap or shift keys.
func (t *Table) Update(ids []int64, rows *vector.Batch, changes vector.Emit) error {
	return t.revise(ids, changes, func(i int, old *vector.Batch, at int, log *changelog) error {
		return t.replace(ids[i], old, at, rows, i, log)
	})
}

// Delete removes the rows with the given distinct IDs (-D).
func (t *Table) Delete(ids []int64, changes vector.Emit) error {
	return t.revise(ids, changes, func(i int, old *vector.Batch, at int, log *changelog) error {
		log.add(vector.Delete, old, at)
		t.remove(ids[i], old, at)
		return nil
	})
}

// revision changes the row with the i-th ID, which is row at of old.
type revision func(i int, old *vector.Batch, at int, log *changelog) error

// revise calls change for each ID.
func (t *Table) revise(ids []int64, changes vector.Emit, change revision) error {
	t.touch()
	log := changelog{emit: changes}
	for done := 0; done < len(ids); {
		old, err := t.fetch(ids[done:])
		if err != nil {
			return err
		}
		for at := range old.Len {
			if err := change(done+at, old, at, &log); err != nil {
				return err
			}
		}
		done += old.Len
		if err := t.finish(&log); err != nil {
			return err
		}
	}
	return nil
}

// Apply applies a view's changelog. A retraction removes one row that equals it in the columns of
// the PrimaryKey index, which need not be Unique: give it the view's key, or else every column.
func (t *Table) Apply(changes *vector.Batch) error {
	t.touch()
	for i := 0; i < changes.Len; {
		from := i
		for i < changes.Len && !changes.Kind(i).Retracts() {
			i++
		}
		if err := t.insert(changes, from, i); err != nil {
			return err
		}
		if i < changes.Len {
			used, err := t.retract(changes, i)
			if err != nil {
				return err
			}
			i += used
		}
	}
	return t.trim()
}

// retract applies change i, and with it the next if that is an update of the same key.
func (t *Table) retract(changes *vector.Batch, i int) (used int, err error) {
	primary, err := t.primaryKey()
	if err != nil {
		return 0, err
	}
	id, found, err := primary.find(changes, i)
	switch {
	case err != nil:
		return 0, err
	case !found:
		return 0, errors.New("a change retracts a row that is not there")
	case i+1 < changes.Len && changes.Kind(i+1) == vector.UpdateAfter && primary.sameKey(changes, i, changes, i+1):
		return 2, t.overwrite(id, changes, i+1, &changelog{})
	case len(t.indexes) == 1:
		t.remove(id, changes, i)
		return 1, nil
	}
	old, err := t.fetch([]int64{id})
	if err == nil {
		t.remove(id, old, 0)
	}
	return 1, err
}

func (t *Table) fetch(ids []int64) (*vector.Batch, error) {
	return t.view().fetch(ids, t.columnsAndID()[:len(t.columns)])
}

// replace puts row i of rows in place of the row with an ID, which is row at of old.
func (t *Table) replace(id int64, old *vector.Batch, at int, rows *vector.Batch, i int, log *changelog) error {
	log.add(vector.UpdateBefore, old, at)
	log.add(vector.UpdateAfter, rows, i)
	t.patch(id, rows, i)
	for _, x := range t.indexes {
		if x.sameKey(old, at, rows, i) {
			continue
		}
		x.remove(old, at, id)
		added, err := x.add(rows, i, id)
		if !added && err == nil {
			err = t.await(x, id)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t *Table) patch(id int64, rows *vector.Batch, i int) {
	t.value = vector.AppendRow(append(t.value[:0], patchedRow), rows.Columns, i)
	t.putPatch(id, t.value)
}

func (t *Table) putPatch(id int64, patch []byte) {
	t.key = patchKey(t.key[:0], id)
	t.patches.Put(t.key, patch)
	t.patchCount++
}

// remove deletes the row with an ID, which equals row at of old in every indexed column.
func (t *Table) remove(id int64, old *vector.Batch, at int) {
	for _, x := range t.indexes {
		x.remove(old, at, id)
	}
	t.putPatch(id, nil)
	t.rows--
}

func (t *Table) finish(log *changelog) error {
	if err := t.trim(); err != nil {
		return err
	}
	return log.flush()
}
