package engine

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/streamsql/streamsql/internal/settings"
	"github.com/streamsql/streamsql/internal/text"
	"github.com/streamsql/streamsql/internal/vector"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// user works in a folder of its own, with a database in it that it can reopen.
type user struct {
	*testing.T
	*Session
	db      *DB
	rejects strings.Builder

	mu       sync.Mutex
	messages []string
}

func newUser(t *testing.T) *user {
	t.Chdir(t.TempDir())
	u := &user{T: t}
	u.reopen()
	t.Cleanup(func() { u.must(u.db.Close()) })
	return u
}

func (u *user) must(err error) {
	u.Helper()
	if err != nil {
		u.Fatal(err)
	}
}

func (u *user) reopen() {
	u.Helper()
	if u.db != nil {
		u.must(u.db.Close())
	}
	var err error
	u.db, err = Open(Options{Dir: "db", Settings: settings.Default(), Rejects: &u.rejects, Notify: u.note})
	u.must(err)
	u.Session = u.db.NewSession()
}

func (u *user) note(message Message) {
	u.mu.Lock()
	defer u.mu.Unlock()
	u.messages = append(u.messages, message.String())
}

// await runs a query until it gives the rows.
func (u *user) await(query string, want ...string) {
	u.Helper()
	for !slices.Equal(u.run(query), want) {
		time.Sleep(10 * time.Millisecond)
	}
}

func (u *user) write(name, content string) { u.must(os.WriteFile(name, []byte(content), 0o600)) }

func (u *user) appendTo(name, content string) {
	file, err := os.OpenFile(name, os.O_APPEND|os.O_WRONLY, 0)
	u.must(err)
	_, err = file.WriteString(content)
	u.must(err)
	u.must(file.Close())
}

func (u *user) try(ctx context.Context, script string, out *transcript) error {
	_, err := u.Exec(ctx, Script{Text: script, Output: out, Live: out.live})
	return err
}

// run returns the rows of a script's results.
func (u *user) run(script string) []string {
	u.Helper()
	var out transcript
	u.must(u.try(u.Context(), script, &out))
	return out.rows
}

func (u *user) expect(script string, want ...string) {
	u.Helper()
	if got := u.run(script); !slices.Equal(got, want) {
		u.Errorf("%s: got %q, want %q", script, got, want)
	}
}

func (u *user) expectError(script, want string) {
	u.Helper()
	if err := u.try(u.Context(), script, &transcript{}); err == nil || !strings.Contains(err.Error(), want) {
		u.Errorf("%s: got error %v, want one with %q", script, err, want)
	}
}

// expectMessages checks that the messages since the last call start as given.
func (u *user) expectMessages(want ...string) {
	u.Helper()
	u.mu.Lock()
	defer u.mu.Unlock()
	if !slices.EqualFunc(u.messages, want, strings.HasPrefix) {
		u.Errorf("got messages %q, want %q", u.messages, want)
	}
	u.messages = nil
}

// transcript is an Output that spells each row as words. A result that replaces another clears it.
type transcript struct {
	header Header
	rows   []string
	live   bool
	// onShow, unless nil, is called at each Flush and End.
	onShow func()
}

func (o *transcript) Begin(header Header) error {
	o.header = header
	if header.Replaces {
		o.rows = nil
	}
	return nil
}

func (o *transcript) Write(rows *vector.Batch) error {
	for row := range rows.Len {
		var words []string
		if o.header.Changelog {
			words = append(words, fmt.Sprint(rows.Kind(row)))
		}
		for i, value := range rows.Row(row) {
			words = append(words, text.Format(o.header.Fields[i].Type, value, nil))
		}
		o.rows = append(o.rows, strings.Join(words, " "))
	}
	return nil
}

func (o *transcript) Flush() error {
	if o.onShow != nil {
		o.onShow()
	}
	return nil
}

func (o *transcript) End() error { return o.Flush() }
