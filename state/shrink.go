package state

// worthShrinking is the least memory for which a store is made to spill while it is idle.
const worthShrinking = 256 << 10

// OnShrink names the function by which a store that is built outside this package keeps to its allowance.
func (b *Blocks) OnShrink(trim func() error) { b.trim = trim }

// Shrink has the stores of the scope and its children spill what they hold in memory. Call it only
// between two steps of whatever uses them. They fill again as they are used.
func (s *Scope) Shrink() error {
	stores := s.allStores()
	for _, store := range stores {
		if store.trim == nil || store.memory.Held() < worthShrinking {
			continue
		}
		if err := store.memory.Squeeze(store.trim); err != nil {
			return err
		}
	}
	return nil
}
