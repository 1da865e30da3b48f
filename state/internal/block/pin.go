package block

import (
	"slices"
	"sync"
)

// pin keeps the blocks that an owner had at one moment readable. Blocks written later are freed as
// if it were not there, so a pin that is held for long costs at most the size of what it pinned.
type pin struct {
	// lastID is the greatest ID that had been given out when the pin was taken. IDs only rise.
	lastID ID
	// retired are the released blocks that no newer pin needs.
	retired []ID
}

// Pin keeps the owner's present blocks readable, freed or not, until unpin is called.
func (o *Owner) Pin() (unpin func()) {
	o.store.mu.Lock()
	defer o.store.mu.Unlock()
	p := &pin{lastID: o.store.lastID}
	o.pins = append(o.pins, p)
	return sync.OnceFunc(func() { o.unpin(p) })
}

func (o *Owner) unpin(p *pin) {
	o.store.mu.Lock()
	defer o.store.mu.Unlock()
	at := slices.Index(o.pins, p)
	o.pins = slices.Delete(o.pins, at, at+1)
	if o.store.closed {
		return
	}
	for _, id := range p.retired {
		o.retire(id, o.pins[:at])
	}
}

// retire hands a released block to the newest of the pins, which were all taken before its release.
// If the block was written after that pin was taken, no pin needs it. The caller holds mu.
func (o *Owner) retire(id ID, pins []*pin) {
	if len(pins) == 0 || id > pins[len(pins)-1].lastID {
		o.forget(id)
		return
	}
	newest := pins[len(pins)-1]
	newest.retired = append(newest.retired, id)
}

// Pinned reports whether any pin is held.
func (o *Owner) Pinned() bool {
	o.store.mu.Lock()
	defer o.store.mu.Unlock()
	return len(o.pins) > 0
}
