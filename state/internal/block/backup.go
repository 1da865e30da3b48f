package block

import (
	"context"
	"errors"
	"maps"
	"slices"
)

// frozenOwner is an owner's last commit, whose blocks are pinned.
type frozenOwner struct {
	*Owner
	root   ID
	blocks []ID
	pin    *pin
}

// Backup makes a new store in dir that holds the last commit of every owner, all as of one moment. Commits go
// on meanwhile. Blocks keep their IDs, since other blocks name them.
func (s *Store) Backup(ctx context.Context, dir string) (err error) {
	target, err := Open(dir, s.cache.account, nil)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, target.Close()) }()
	owners, lastID := s.freeze()
	defer func() {
		for _, owner := range owners {
			owner.unpin(owner.pin)
		}
	}()
	target.lastID = lastID
	for _, owner := range owners {
		if err := owner.copyTo(ctx, target.Owner(owner.name)); err != nil {
			return err
		}
	}
	target.writing.Lock()
	defer target.writing.Unlock()
	target.mu.Lock()
	listing := target.listing()
	target.mu.Unlock()
	return target.log(listing, true, nil)
}

func (s *Store) freeze() (owners []frozenOwner, lastID ID) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, o := range s.named {
		if o.root == 0 {
			continue
		}
		committed := slices.DeleteFunc(slices.Sorted(maps.Keys(o.blocks)), func(id ID) bool {
			return !o.blocks[id].committed
		})
		frozen := frozenOwner{Owner: o, root: o.root, blocks: committed, pin: &pin{lastID: s.lastID}}
		o.pins, owners = append(o.pins, frozen.pin), append(owners, frozen)
	}
	return owners, s.lastID
}

func (f frozenOwner) copyTo(ctx context.Context, target *Owner) (err error) {
	var data []byte
	for _, id := range f.blocks {
		data, err = f.Read(data[:0], id)
		if err := errors.Join(err, ctx.Err()); err != nil {
			return err
		}
		target.store.mu.Lock()
		target.blocks[id] = entry{place: onlyCached, size: uint32(len(data)), committed: true}
		target.root = f.root
		target.store.mu.Unlock()
		if err := target.place(id, data, false); err != nil {
			return err
		}
	}
	return nil
}
