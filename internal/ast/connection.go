package ast

// OfConnection is a statement that a server's connection carries out itself. Nothing else can run one.
type OfConnection interface {
	Statement
	ofConnection()
}

func (*CopyFrom) ofConnection()      {}
func (*CopyTo) ofConnection()        {}
func (*ShowParameter) ofConnection() {}
func (*Deallocate) ofConnection()    {}
func (*Discard) ofConnection()       {}
func (*Unlisten) ofConnection()      {}

// CopyFrom is COPY Table FROM STDIN.
type CopyFrom struct {
	Source
	Table   Ident
	Columns []Ident // nil if none were listed
	Options []CopyOption
}

// CopyTo is COPY (Query) TO STDOUT. With a table in its place, the query selects from that.
type CopyTo struct {
	Source
	Query   Statement // a *QueryStatement or a *Subscribe
	Options []CopyOption
}

// CopyOption is an option of COPY, by its name in lower case. One without a value has "true".
type CopyOption struct {
	Name  Ident
	Value string
	// Columns is the list after an option such as FORCE_QUOTE. For all of them it is nil, and Value is "*".
	Columns []Ident
}

// ShowParameter is SHOW with one of PostgreSQL's parameters. SHOW ALL has no Name.
type ShowParameter struct {
	Source
	Name string
}

// Deallocate drops a prepared statement. DEALLOCATE ALL has a zero Name.
type Deallocate struct {
	Source
	Name Ident
}

// Discard is DISCARD ALL, which leaves a connection as if it had just been made.
type Discard struct{ Source }

// Unlisten is UNLISTEN *, which connection pools send. There is no LISTEN for it to undo.
type Unlisten struct{ Source }
