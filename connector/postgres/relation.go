package postgres

import (
	"slices"

	"github.com/jackc/pglogrepl"
)

// route leads a relation's changes to one table of the query.
type route struct {
	member *member
	// places has, for each column that is read, its place in the relation's tuples.
	places []int
}

// routesOf takes the description of a relation that the log gives before its first change, and again
// whenever it has been altered.
func (c *connection) routesOf(relation *pglogrepl.RelationMessage, isNew bool) ([]route, error) {
	holds := func(m *member) bool {
		return slices.ContainsFunc(m.description.Leaves, func(l leaf) bool { return l.OID == relation.RelationID })
	}
	isPartitioned := func(m *member) bool { return m.description.Partitioned }
	if isNew && !slices.ContainsFunc(c.members, holds) && slices.ContainsFunc(c.members, isPartitioned) {
		// It may be a partition that has just been created.
		if err := c.describeTables(); err != nil {
			return nil, err
		}
	}
	var routes []route
	for _, m := range c.members {
		if !holds(m) {
			continue
		}
		places, err := c.placesIn(relation, m)
		if err != nil {
			return nil, err
		}
		routes = append(routes, route{member: m, places: places})
	}
	return routes, nil
}

func (c *connection) placesIn(relation *pglogrepl.RelationMessage, m *member) ([]int, error) {
	const fullIdentity, identityFlag = 'f', 1
	stored := c.provenance.Tables[m.request.Table]
	identity := leaf{Name: m.description.Name, Logged: true, FullIdentity: relation.ReplicaIdentity == fullIdentity}
	for _, sent := range relation.Columns {
		if sent.Flags&identityFlag != 0 {
			identity.Identity = append(identity.Identity, sent.Name)
		}
	}
	var key []string
	places := make([]int, len(m.columns))
	for i, wanted := range m.columns {
		places[i] = slices.IndexFunc(relation.Columns, func(sent *pglogrepl.RelationMessageColumn) bool {
			return sent.Name == wanted.Name
		})
		if places[i] < 0 {
			return nil, lasting(
				"the changes to %s lack its column %s; if that was dropped, declare %s without it, and %s",
				m.description.Name, wanted.Name, m.request.Table, startAgain)
		}
		sent := relation.Columns[places[i]]
		if !hasSameValues(stored.Columns[wanted.Name], sent.DataType, sent.TypeModifier) {
			return nil, retyped(wanted.Name, m.description.Name)
		}
		if slices.Contains(m.request.Key, m.request.Wanted[i]) {
			key = append(key, wanted.Name)
		}
	}
	return places, identity.check(m.request.Table, key)
}

// truncated returns the tables that a TRUNCATE has emptied. The rows of one partition cannot be told from
// those of the others, so emptying only some partitions needs a new snapshot.
func (c *connection) truncated(message *pglogrepl.TruncateMessage) ([]*member, error) {
	isEmptied := func(l leaf) bool { return slices.Contains(message.RelationIDs, l.OID) }
	var emptied []*member
	for _, m := range c.members {
		if !slices.ContainsFunc(m.description.Leaves, isEmptied) {
			continue
		}
		if !all(m.description.Leaves, isEmptied) {
			return nil, errNeedsSnapshot
		}
		emptied = append(emptied, m)
	}
	return emptied, nil
}
