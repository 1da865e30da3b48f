// Package memory is the one account that every holder of rows draws on.
//
// A holder may keep at most a fixed multiple of what is still free, and spills when it holds more. Alone,
// it gets most of the budget; beside others, the shares even out as they run, and their sum stays below
// the budget. A holder that is not running cannot notice the others, so the account signals a shortage,
// and whoever looks after idle holders makes them spill.
package memory

import "sync/atomic"

const (
	// budgetPercent of the limit is handed out. The rest is for batches in flight, and for garbage
	// that the collector has not reached.
	budgetPercent = 50
	// freeMultiple is how many times the free bytes one holder may keep.
	freeMultiple = 6
	// minAllowance lets a holder make progress even when the others have taken everything.
	minAllowance = 256 << 10
)

// Account tracks the bytes held under one memory limit. It is safe for concurrent use.
type Account struct {
	limit     atomic.Int64
	used      atomic.Int64
	shortages chan struct{}
}

// NewAccount returns an account for a process limit of so many bytes.
func NewAccount(limit int64) *Account {
	account := &Account{shortages: make(chan struct{}, 1)}
	account.SetLimit(limit)
	return account
}

// Limit returns the limit that the user set.
func (a *Account) Limit() int64 { return a.limit.Load() }

// SetLimit changes the limit. Holders adapt when they next run.
func (a *Account) SetLimit(limit int64) { a.limit.Store(limit) }

// Budget returns the bytes that all holders may keep together.
func (a *Account) Budget() int64 { return a.Limit() * budgetPercent / 100 }

// Used returns the bytes held now.
func (a *Account) Used() int64 { return a.used.Load() }

// Shortages is signalled when a holder nears its allowance while others keep much of the budget.
func (a *Account) Shortages() <-chan struct{} { return a.shortages }

// Reserve opens an empty reservation. Release it when done.
func (a *Account) Reserve() *Reservation { return &Reservation{account: a} }

// Reservation is one holder's part of an account. One goroutine uses it at a time. Updates are
// atomic operations, so make them once a batch, not once a row.
type Reservation struct {
	account  *Account
	held     int64
	peak     int64
	squeezed bool
}

// Add records that the holder keeps so many more bytes, or fewer if negative.
func (r *Reservation) Add(bytes int64) {
	r.held += bytes
	r.peak = max(r.peak, r.held)
	r.account.used.Add(bytes)
}

// Set records how many bytes the holder keeps in all.
func (r *Reservation) Set(bytes int64) { r.Add(bytes - r.held) }

// Release records that the holder keeps nothing.
func (r *Reservation) Release() { r.Set(0) }

// Held returns the bytes recorded.
func (r *Reservation) Held() int64 { return r.held }

// Peak returns the most that was ever recorded.
func (r *Reservation) Peak() int64 { return r.peak }

// Allowance returns how many bytes the holder may keep in all, given what the others keep now.
func (r *Reservation) Allowance() int64 {
	if r.squeezed {
		return 0
	}
	budget, others := r.account.Budget(), r.account.Used()-r.held
	allowance := max((budget-others)*freeMultiple/(freeMultiple+1), minAllowance)
	if others > budget/2 && r.held > allowance/2 {
		select {
		case r.account.shortages <- struct{}{}:
		default:
		}
	}
	return allowance
}

// Squeeze calls trim, the holder's own way of keeping to its allowance, with an allowance of nothing.
func (r *Reservation) Squeeze(trim func() error) error {
	r.squeezed = true
	defer func() { r.squeezed = false }()
	return trim()
}

// Fits reports whether the holder may keep so many more bytes. When Fits(0) is false it must spill.
func (r *Reservation) Fits(more int64) bool { return r.held+more <= r.Allowance() }
