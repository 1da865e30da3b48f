package block

// savepoint is a moment between two commits that an owner can go back to.
type savepoint struct {
	// lastID is the greatest ID that had been given out at that moment.
	lastID ID
	// freed are the older blocks that have been given up since. They stay until the savepoint ends.
	freed []ID
}

// Savepoint starts one. End it with ReleaseSavepoint or RollbackToSavepoint before the next commit.
func (o *Owner) Savepoint() {
	o.store.mu.Lock()
	defer o.store.mu.Unlock()
	o.savepoint = &savepoint{lastID: o.store.lastID}
}

// ReleaseSavepoint keeps what has been written and freed since the savepoint.
func (o *Owner) ReleaseSavepoint() {
	o.store.mu.Lock()
	freed := o.savepoint.freed
	o.savepoint = nil
	o.store.mu.Unlock()
	for _, id := range freed {
		o.Free(id)
	}
}

// RollbackToSavepoint frees the blocks written since the savepoint, and revives those freed since.
func (o *Owner) RollbackToSavepoint() {
	o.store.mu.Lock()
	defer o.store.mu.Unlock()
	for id := range o.born {
		if id > o.savepoint.lastID {
			delete(o.born, id)
			o.release(id)
		}
	}
	o.savepoint = nil
}

// Borrow lets a new owner read the blocks of base as if they were its own. Freeing one of them has
// no effect. The caller must keep them pinned.
func (o *Owner) Borrow(base *Owner) { o.base = base }
