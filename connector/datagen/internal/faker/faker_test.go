package faker

import (
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"
)

// sample counts the values of many draws.
func sample(t *testing.T, expression string) map[string]int {
	t.Helper()
	generator, err := Compile(expression)
	if err != nil {
		t.Fatalf("%s: %v", expression, err)
	}
	at := Draw{Rand: rand.New(rand.NewPCG(1, 2)), Now: time.Date(2026, 1, 31, 12, 0, 30, 0, time.UTC)}
	counts := map[string]int{}
	for range 700 {
		value := generator.Append(nil, at)
		if len(value) > generator.longest {
			t.Fatalf("%s gave %q, which is longer than %d", expression, value, generator.longest)
		}
		counts[string(value)]++
	}
	return counts
}

func TestValuesHaveTheirForm(t *testing.T) {
	for expression, form := range map[string]string{
		`-`: `-`,
		`#{number.numberBetween '-2','3'} #{Number.number_between '5','5'}`: `(-[12]|[012]) 5`,
		`#{Number.randomDouble '2','1','9'}`:                                `[1-9]\.\d\d`,
		`#{regexify '(a\ b|c\&\.){2}[^\d]x?\d{2,3}'}`:                       `(a b|c&\.){2}[ -/:-~]x?\d{2,3}`,
		`#{Options.option 'it''s','#{numerify ''a#''}',''}`:                 `it's|a\d|`,
		`#{bothify '?#-x','true'}#{letterify '?#'}#{examplify 'Ab-1'}`:      `[A-Z]\d-x[a-z]#[A-Z][a-z]-\d`,
		`#{templatify 'test','t','q','@'}`:                                  `[q@]es[q@]`,
		`#{date.past '15','5','SECONDS'}`:                                   `2026-01-31 12:00:(1[5-9]|2[0-4])\.\d{3}`,
		`#{date.future '1','DAYS'}`:                                         `2026-(01-31 [12]|02-01 [01]).*`,
		`#{date.between '2020-05-01 00:00:00','2020-05-03 00:00:00'}`:       `2020-05-0[12] .*`,
		`#{date.birthday '20','21'}`:                                        `200[56]-.*`,
		`#{harry_potter.spells}/#{dr_who.the_doctors}`:                      `[\w ]+/\w+ Doctor`,
		`#{Internet.emailAddress}`:                                          `\w+\.\w+@example\.\w+`,
		`#{Lorem.sentence '2','0'} #{number.digits '3'}`:                    `[A-Z]\w* \w+\. \d{3}`,
		`#{jsona '-1','a','"','2','b','#{json ''c'',''#{bool.bool}''}'}`: `\{"a": "\\"", "b": ` +
			`\[\{"c": "(true|false)"\}, \{"c": "(true|false)"\}\]\}`,
	} {
		pattern := regexp.MustCompile("^(" + form + ")$")
		for value := range sample(t, expression) {
			if !pattern.MatchString(value) {
				t.Errorf("%s gave %q", expression, value)
				break
			}
		}
	}
}

func TestAlternativesAreEquallyLikely(t *testing.T) {
	counts := sample(t, `#{regexify '(200|201|204|400|401|403|301){1}'}`)
	for value, count := range counts {
		if len(counts) != 7 || count < 65 || count > 135 {
			t.Errorf("%s is one of %d values, and came %d times in 700", value, len(counts), count)
		}
	}
}

func TestEveryEntryOfTheVocabularyVaries(t *testing.T) {
	for name := range vocabulary() {
		counts := sample(t, "#{"+name+"}")
		if len(counts) < 2 {
			t.Errorf("%s gives only %v", name, counts)
		}
		for value := range counts {
			if value == "" || strings.ContainsAny(value, "{|\n") {
				t.Errorf("%s gave %q", name, value)
			}
		}
	}
}

func TestMistakes(t *testing.T) {
	for expression, want := range map[string]string{
		`#{Name.firstNam}`:                   "did you mean #{name.firstname}?",
		`#{Zelda.game}`:                      "there is no #{Zelda.game}",
		`#{Name.firstName`:                   "and then }",
		`#{regexify 'a}`:                     "never closed",
		`#{regexify '('}`:                    "missing closing )",
		`#{number.numberBetween '1'}`:        "it takes 2 arguments, not 1",
		`#{number.numberBetween 'a','b'}`:    "argument 1 must be a whole number",
		`#{date.past '1','WEEKS'}`:           "must be a unit",
		`#{Options.option}`:                  "something to choose from",
		`#{regexify '((((a+)+)+)+)+'}`:       "more than the limit",
		`#{jsona '60000','a','#{cat.name}'}`: "more than the limit",
	} {
		if _, err := Compile(expression); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want an error with %q", expression, err, want)
		}
	}
}
