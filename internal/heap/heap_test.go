package heap

import (
	"math/rand/v2"
	"testing"
)

func TestGivesItemsInOrder(t *testing.T) {
	const n = 100
	h := New(func(a, b int) bool { return a < b })
	for _, item := range rand.New(rand.NewPCG(1, 2)).Perm(n) {
		h.Push(item)
	}
	for want := range n {
		next, ok := h.RunnerUp()
		if h.Top() != want || ok != (want < n-1) || ok && next != want+1 {
			t.Fatalf("the top is %d and the runner-up %d, want %d first", h.Top(), next, want)
		}
		h.Pop()
	}
}
