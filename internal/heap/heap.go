// Package heap is a typed binary heap for k-way merges, whose top changes in place.
package heap

// Heap keeps its least item at the top.
type Heap[T any] struct {
	items []T
	less  func(a, b T) bool
}

// New returns an empty heap.
func New[T any](less func(a, b T) bool) *Heap[T] { return &Heap[T]{less: less} }

// Len returns the number of items.
func (h *Heap[T]) Len() int { return len(h.items) }

// Top returns the least item. The heap must have one.
func (h *Heap[T]) Top() T { return h.items[0] }

// RunnerUp returns the item that would be the top after a Pop.
func (h *Heap[T]) RunnerUp() (item T, ok bool) {
	child := h.lesserChild(0)
	if child >= len(h.items) {
		return item, false
	}
	return h.items[child], true
}

// Push adds an item.
func (h *Heap[T]) Push(item T) {
	h.items = append(h.items, item)
	for i := len(h.items) - 1; i > 0 && h.less(h.items[i], h.items[(i-1)/2]); i = (i - 1) / 2 {
		h.items[i], h.items[(i-1)/2] = h.items[(i-1)/2], h.items[i]
	}
}

// Pop removes the top.
func (h *Heap[T]) Pop() {
	last := len(h.items) - 1
	h.items[0] = h.items[last]
	clear(h.items[last:])
	h.items = h.items[:last]
	h.Sink()
}

// Sink restores the order after the top has grown.
func (h *Heap[T]) Sink() {
	i, child := 0, h.lesserChild(0)
	for child < len(h.items) && h.less(h.items[child], h.items[i]) {
		h.items[i], h.items[child] = h.items[child], h.items[i]
		i, child = child, h.lesserChild(child)
	}
}

func (h *Heap[T]) lesserChild(i int) int {
	child := 2*i + 1
	if child+1 < len(h.items) && h.less(h.items[child+1], h.items[child]) {
		child++
	}
	return child
}
