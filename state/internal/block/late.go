package block

import "slices"

// Writer adds blocks and frees them. An Owner does so for its next commit, and a Part for one that has been prepared.
type Writer interface {
	Write(data []byte, soon bool) (ID, error)
	Free(id ID)
}

// Promise returns the ID of a block whose content the next commit's Part will Fill in. It must not be read before.
func (o *Owner) Promise() ID {
	o.store.mu.Lock()
	defer o.store.mu.Unlock()
	id := o.newBlock()
	o.born[id] = struct{}{}
	return id
}

// Part returns an owner's part in the commit. One goroutine may use it until Finish or Abort.
func (c *Commit) Part(owner *Owner) *Part {
	return c.parts[slices.IndexFunc(c.parts, func(p *Part) bool { return p.Owner == owner })]
}

// Fill stores the content of a block that was promised.
func (p *Part) Fill(id ID, data []byte) error {
	// The cache is of use only to a block that may go to the manifest, or that needs no disk.
	cache := len(data) <= smallBlock || p.Owner.store.manifest == nil
	return p.Owner.fill(id, data, cache, true)
}

// Write adds a block to the commit.
func (p *Part) Write(data []byte, _ bool) (ID, error) {
	s := p.Owner.store
	s.mu.Lock()
	id := p.Owner.newBlock()
	s.mu.Unlock()
	p.born = append(p.born, id)
	return id, p.Fill(id, data)
}

// Free takes a block out of the commit.
func (p *Part) Free(id ID) {
	at, isNew := slices.BinarySearch(p.born, id)
	if !isNew {
		p.dead = append(p.dead, id)
		return
	}
	p.born = slices.Delete(p.born, at, at+1)
	p.Owner.store.mu.Lock()
	defer p.Owner.store.mu.Unlock()
	p.Owner.release(id)
}

// Abort ends a commit in place of Finish, as if that had failed.
func (c *Commit) Abort() {
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	for _, p := range c.parts {
		p.fail()
		p.Owner.committing.Unlock()
	}
}
