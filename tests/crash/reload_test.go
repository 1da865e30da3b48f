//go:build unix

package crash

import (
	"strings"
	"testing"
)

func TestJobRefusesAReplacedFileThatItJoins(t *testing.T) {
	const before = "id,price\n1,10\n"
	for name, after := range map[string]string{
		"another value": "id,price\n1,11\n", "another type": "id,price\n1,10.5\n", "another row": before + "2,20\n",
	} {
		t.Run(name, func(t *testing.T) {
			f := newFolder(t)
			f.add("prices.csv", before)
			f.add("sales.csv", "1\n")
			args := []string{"--db=db", "-c", `
				CREATE STREAM sales (id INT) WITH ('path' = 'sales.csv', 'follow' = 'true');
				CREATE TABLE o (price DOUBLE) WITH ('connector' = 'print');
				INSERT INTO o SELECT p.price FROM sales s JOIN 'prices.csv' p ON s.id = p.id`}
			p := f.startLive(args...)
			p.await("stdout", "+I[10]", 1)
			p.stop()

			f.replace("prices.csv", after)
			f.add("sales.csv", "1\n")
			if refused := f.expect(1, "prices.csv", args...); refused.stdout.Len() > 0 {
				t.Fatalf("the job wrote %s", &refused.stdout)
			}

			f.replace("prices.csv", before)
			p = f.startLive(args...)
			p.await("stdout", "+I[10]", 1)
			p.stop()
		})
	}
}

func TestReloadGivesTheDifferences(t *testing.T) {
	for _, c := range []struct{ key, whileRunning, whileStopped string }{
		{"", "-D[2, 20]\n-D[3, 30]\n+I[2, 21]\n+I[4, 40]\n", "-D[1, 10]\n+I[5, 50]\n"},
		{", PRIMARY KEY (id) NOT ENFORCED", "-D[3, 30]\n-U[2, 20]\n+U[2, 21]\n+I[4, 40]\n", "-D[1, 10]\n+I[5, 50]\n"},
	} {
		f := newFolder(t)
		f.add("prices.csv", "1,10\n2,20\n3,30\n")
		args := []string{"--db=db", "-c", `
			CREATE TABLE prices (id INT, price INT` + c.key + `) WITH ('path' = 'prices.csv', 'reload' = 'true');
			CREATE TABLE o (id INT, price INT) WITH ('connector' = 'print'); INSERT INTO o SELECT * FROM prices`}
		p := f.startLive(args...)
		p.await("stdout", "+I", 3)
		f.replace("prices.csv", "1,10\n2,unreadable\n")
		p.await("stderr", "prices is not reloaded", 1)
		f.replace("prices.csv", "1,10\n2,21\n4,40\n")
		p.await("stdout", "+I[4, 40]", 1)
		p.stop()
		f.expectContent("stdout", []byte("+I[1, 10]\n+I[2, 20]\n+I[3, 30]\n"+c.whileRunning))

		f.replace("prices.csv", "2,21\n4,40\n5,50\n")
		p = f.startLive(args...)
		p.await("stdout", "+I[5, 50]", 1)
		p.stop()
		f.expectContent("stdout", []byte(c.whileStopped))
	}
}

func TestReloadIsOneChange(t *testing.T) {
	f := newFolder(t)
	f.add("accounts.csv", numberedLines(0, 5000, ",1"))
	p := f.startLive("--emit=upsert", "--set=debug.step-rows=700", "-c", `
		CREATE TABLE accounts (id INT, n INT) WITH ('path' = 'accounts.csv', 'reload' = 'true');
		SELECT SUM(n) AS total FROM accounts`)
	p.await("stdout", ",5000\n", 1)
	f.replace("accounts.csv", numberedLines(2500, 7500, ",2"))
	p.await("stdout", ",10000\n", 1)
	p.stop()
	if got := string(f.read("stdout")); !strings.HasSuffix(got, ",5000\n+U,10000\n") || strings.Count(got, "\n") > 4 {
		t.Fatalf("a total that was never true came out:\n%.300s", got)
	}
}
