package faker

import (
	_ "embed"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/brianvoe/gofakeit/v7/data"
)

//go:embed vocabulary.txt
var vocabularyText string

// vocabulary has the calls without arguments by their normal names. Each gives one of some expressions.
var vocabulary = sync.OnceValue(func() map[string][]string {
	// Naming the lists one by one lets the linker leave out the others, and the cost of setting them up.
	lists := map[string]map[string][]string{
		"address": data.Address, "animal": data.Animal, "beer": data.Beer, "book": data.Books, "car": data.Car,
		"color": data.Colors, "company": data.Company, "currency": data.Currency, "file": data.Files,
		"food": data.Food, "hacker": data.Hacker, "internet": data.Internet, "job": data.Job,
		"language": data.Languages, "lorem": data.Lorem, "movie": data.Movies, "person": data.Person,
		"product": data.Product, "song": data.Songs, "airline": data.Airline,
	}
	entries := map[string][]string{}
	for line := range strings.Lines(strings.ReplaceAll(vocabularyText, "\n  ", " ")) {
		names, values, found := strings.Cut(strings.TrimSpace(line), " = ")
		if !found {
			continue
		}
		alternatives := strings.Split(values, " | ")
		if reference, isList := strings.CutPrefix(values, "@"); isList {
			subject, list, _ := strings.Cut(reference, ".")
			alternatives = lists[subject][list]
		}
		for name := range strings.FieldsSeq(names) {
			entries[normal(name)] = alternatives
		}
	}
	return entries
})

// Names returns the names of all the calls, in lower case and in order.
func Names() []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(vocabulary())), maps.Keys(methods(&call{})))
	slices.Sort(names)
	return names
}
