package serve

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/streamsql/streamsql/tests/internal/harness"
)

// Each seed is one kill of the same database's server, among writers and a reader. Some kills are followed by
// another while it recovers. STREAMSQL_SEEDS sets how many there are.
func TestKillsLoseNoCommitAndShowNoPartOfOne(t *testing.T) {
	const writers = 6
	s, b := startServer(t, "-c", bankSchema()), &bank{committed: map[int64]bool{}}
	for seed := range harness.Seeds(t, 8) {
		random := rand.New(rand.NewPCG(seed, 0))
		var clients sync.WaitGroup
		// The kill waits for some writes, so that a slow machine tests as much as a fast one.
		written := make(chan struct{}, 1)
		for client := range uint64(writers + 1) {
			own := rand.New(rand.NewPCG(seed, 1+client))
			clients.Go(func() {
				err := repeat(t.Context(), s.url(), func(ctx context.Context, conn *pgx.Conn) error {
					if client == writers {
						return b.audit(ctx, conn)
					}
					err := b.write(ctx, conn, own)
					select {
					case written <- struct{}{}:
					default:
					}
					return err
				})
				if errors.Is(err, errWrong) || stateOf(err) != "" {
					t.Errorf("seed %d: %v", seed, err)
				}
			})
		}
		for range 1 + random.IntN(100) {
			select {
			case <-written:
			case <-time.After(harness.Patience):
				t.Fatalf("seed %d: the writers have stopped", seed)
			}
		}
		time.Sleep(time.Duration(random.IntN(3000)) * time.Microsecond)
		s.stop(os.Kill)
		clients.Wait()

		args := []string{
			"--set", "execution.checkpointing.interval=" + pick(random, "5 ms", "50 ms", "10 s"),
			"--workers", pick(random, "1", "2", "4"), "--memory", pick(random, "64MiB", "1GiB"),
		}
		if random.IntN(4) == 0 {
			s.launch(args...)
			time.Sleep(time.Duration(random.IntN(100)) * time.Millisecond)
			s.stop(os.Kill)
		}
		s.start(args...)
		conn := s.connect()
		if err := errors.Join(b.audit(t.Context(), conn.Conn), conn.Close(t.Context())); err != nil || t.Failed() {
			t.Fatalf("after the kill of seed %d: %v", seed, err)
		}
	}
	t.Logf("the outcomes of %d transfers of %d are known", len(b.committed), b.lastID)
}

func pick(random *rand.Rand, choices ...string) string { return choices[random.IntN(len(choices))] }
