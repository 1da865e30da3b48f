package tree

import (
	"cmp"
	"slices"
)

// Cursor is a place in a tree, which must not change while the cursor is in use.
type Cursor struct {
	leaf *leaf // nil at either end
	at   int
	step int
}

// Ascend returns a cursor at the least key that is not below from.
func (t *Tree) Ascend(from []byte) Cursor {
	if t.count == 0 {
		return Cursor{}
	}
	c := Cursor{leaf: t.leafOf(from), step: 1}
	c.at, _ = c.leaf.search(from)
	c.crossLeaves()
	return c
}

// Descend returns a cursor that goes down from the greatest key below to. Nil is above every key.
func (t *Tree) Descend(to []byte) Cursor {
	if t.count == 0 {
		return Cursor{}
	}
	c := Cursor{leaf: t.last, at: len(t.last.offsets), step: -1}
	if to != nil {
		c.leaf = t.leafOf(to)
		c.at, _ = c.leaf.search(to)
	}
	c.Next()
	return c
}

// Valid reports whether the cursor is at an entry.
func (c *Cursor) Valid() bool { return c.leaf != nil }

// Entry returns the key and value at the cursor.
func (c *Cursor) Entry() (key, value []byte) {
	e := c.leaf.at(c.at)
	return e.key(), e.value()
}

// Next moves on by one entry.
func (c *Cursor) Next() {
	c.at += c.step
	c.crossLeaves()
}

// crossLeaves moves a cursor that has stepped off its leaf to the nearest entry in its direction.
func (c *Cursor) crossLeaves() {
	for c.leaf != nil && (c.at < 0 || c.at >= len(c.leaf.offsets)) {
		if c.step > 0 {
			c.leaf, c.at = c.leaf.next, 0
			continue
		}
		c.leaf = c.leaf.prev
		if c.leaf != nil {
			c.at = len(c.leaf.offsets) - 1
		}
	}
}

// Changes returns how many entries are dirty, and a function that gives them in key order.
func (t *Tree) Changes() (count int, next func() (key, value []byte, ok bool)) {
	leaves := slices.SortedFunc(slices.Values(t.dirty), func(a, b *leaf) int { return cmp.Compare(a.low, b.low) })
	for _, l := range leaves {
		for i := range l.offsets {
			count += int(Flags(l.at(i)[flagsAt]) & Dirty)
		}
	}
	at := 0
	return count, func() (key, value []byte, ok bool) {
		for ; len(leaves) > 0; leaves, at = leaves[1:], 0 {
			for at < len(leaves[0].offsets) {
				e := leaves[0].at(at)
				at++
				if Flags(e[flagsAt])&Dirty != 0 {
					return e.key(), e.value(), true
				}
			}
		}
		return nil, nil, false
	}
}
