package bind

import (
	"strconv"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
)

// A select item without an alias is named by its text here, and by its place in Flink: EXPR$0, EXPR$1 and so on.
// Such a name stands for that text wherever no column has it.

// noteUnnamed records the name that Flink gives to the item at a place in a select list.
func (b *Binder) noteUnnamed(entry ast.SelectItem, place int) {
	if _, isName := entry.Expr.(*ast.Name); isName || entry.Alias.Name != "" {
		return
	}
	if b.unnamed == nil {
		b.unnamed = map[string]map[string]bool{}
	}
	name := "EXPR$" + strconv.Itoa(place)
	if b.unnamed[name] == nil {
		b.unnamed[name] = map[string]bool{}
	}
	b.unnamed[name][entry.Text] = true
}

// placesIn returns the fields that have a name, or else those that have it in Flink.
func (b *Binder) placesIn(n *namespace, name string) []int {
	places := n.find(name)
	if places != nil || len(b.unnamed) == 0 {
		return places
	}
	texts := b.unnamed[strings.ToUpper(name)]
	for i := 0; i < len(n.fields) && texts != nil; i++ {
		if texts[n.fields[i].name] {
			places = append(places, i)
		}
	}
	return places
}
