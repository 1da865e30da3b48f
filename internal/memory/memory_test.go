package memory

import "testing"

// Holders that each take all they may, in turn, stay within the budget and end up with even shares.
func TestSharesEvenOut(t *testing.T) {
	account := NewAccount(1 << 30)
	holders := []*Reservation{account.Reserve(), account.Reserve(), account.Reserve()}
	for range 100 {
		for _, holder := range holders {
			if holder.Set(holder.Allowance()); account.Used() > account.Budget() {
				t.Fatalf("%d bytes are held, of a budget of %d", account.Used(), account.Budget())
			}
		}
	}
	for _, holder := range holders {
		if holder.Held() < account.Budget()/4 {
			t.Errorf("a holder of three has %d of %d bytes", holder.Held(), account.Budget())
		}
	}
}
