package sql

import (
	"maps"
	"slices"
	"strings"

	"github.com/streamsql/streamsql/internal/ast"
	"github.com/streamsql/streamsql/internal/diag"
)

var (
	statementWords = wordSet(`ALTER ANALYZE BEGIN CLOSE COMMIT CREATE DECLARE DELETE DESCRIBE DROP EXECUTE EXPLAIN FETCH
		INSERT RESET ROLLBACK SELECT SET SHOW SUBSCRIBE TRUNCATE UPDATE USE VALUES`)
	unsupportedStatements = wordSet(`ADD CALL COMPILE GRANT LISTEN LOAD LOCK MERGE NOTIFY PRAGMA PREPARE
		REFRESH REMOVE RENAME REPLACE REVOKE START STOP UNLOAD UPSERT VACUUM`)
)

// statement reads all the remaining tokens as one statement.
func (c *cursor) statement() (statement ast.Statement) {
	first := c.at
	c.upTo(c.limit, func() { statement = c.statementBody() })
	*statement.Origin() = ast.Source{
		Pos: c.posOf(first), Text: c.since(first), Normal: c.normal(first), Params: c.paramCount, Notices: c.notices,
	}
	return statement
}

func (c *cursor) statementBody() ast.Statement {
	switch {
	case c.isAny("SELECT", "WITH", "VALUES", "TABLE", "("):
		query, emitChanges := c.finalQuery()
		return &ast.QueryStatement{Query: query, EmitChanges: emitChanges}
	case c.is("ADD JAR"), c.is("REMOVE JAR"), c.is("SHOW JARS"):
		fail(c.noJava(c.word() + " " + c.wordAt(c.at+1)))
	case c.is("ALTER FUNCTION"), c.is("ALTER TEMPORARY FUNCTION"), c.is("ALTER TEMPORARY SYSTEM FUNCTION"):
		fail(c.noJava("ALTER FUNCTION, which names a class,"))
	case c.accept("INSERT", "EXECUTE INSERT"):
		return c.insert()
	case c.accept("UPDATE"):
		return c.update()
	case c.accept("DELETE"):
		c.expect("FROM")
		return &ast.Delete{Table: c.table(), Where: c.where()}
	case c.accept("TRUNCATE TABLE", "TRUNCATE"):
		return &ast.Delete{Table: &ast.Table{Name: c.objectName()}}
	case c.accept("CREATE DATABASE", "CREATE SCHEMA"):
		return c.createDatabase()
	case c.accept("CREATE"):
		return c.create()
	case c.accept("ALTER"):
		return c.alter()
	case c.accept("USE"):
		return c.use()
	case c.accept("DROP DATABASE", "DROP SCHEMA"):
		return c.dropDatabase()
	case c.accept("DROP"):
		return c.drop()
	case c.accept("EXECUTE STATEMENT SET BEGIN", "STATEMENT SET BEGIN", "BEGIN STATEMENT SET ;"):
		return c.statementSet()
	case c.accept("BEGIN TRANSACTION", "BEGIN WORK", "BEGIN", "START TRANSACTION"):
		return c.begin()
	case c.accept("COMMIT", "END"):
		c.accept("TRANSACTION", "WORK")
		return &ast.Commit{}
	case c.accept("ROLLBACK", "ABORT"):
		c.accept("TRANSACTION", "WORK")
		if c.accept("TO") {
			return c.savepoint(ast.RollbackToSavepoint)
		}
		return &ast.Rollback{}
	case c.accept("SAVEPOINT"):
		return &ast.Savepoint{Name: c.name()}
	case c.accept("RELEASE"):
		return c.savepoint(ast.ReleaseSavepoint)
	case c.accept("STOP JOB"):
		return &ast.ControlJob{Name: c.jobName(), Stop: true}
	case c.accept("START JOB"):
		return &ast.ControlJob{Name: c.jobName()}
	case c.accept("BACKUP"):
		c.expect("TO")
		return &ast.Backup{FolderPos: c.pos(), Folder: c.stringValue()}
	case c.accept("EXPLAIN WHY"):
		return c.explainWhy()
	case c.accept("EXPLAIN"):
		return c.explain()
	case c.accept("DECLARE"):
		return c.declare()
	case c.accept("FETCH"):
		return c.fetch()
	case c.accept("SUBSCRIBE"):
		return &ast.Subscribe{Query: c.subscribed()}
	case c.accept("CLOSE ALL"):
		return &ast.Close{All: true}
	case c.accept("CLOSE"):
		return &ast.Close{Name: c.name()}
	case c.accept("ANALYZE TABLE", "ANALYZE"):
		return c.analyze()
	case c.is("COPY"):
		return c.copyStatement()
	case c.accept("DEALLOCATE PREPARE", "DEALLOCATE"):
		return c.deallocate()
	case c.accept("DISCARD ALL"):
		return &ast.Discard{}
	case c.accept("UNLISTEN *"):
		return &ast.Unlisten{}
	case c.accept("SET"):
		return c.set()
	case c.accept("RESET"):
		return c.reset()
	case c.accept("SHOW"):
		return c.show()
	case c.accept("DESCRIBE", "DESC"):
		return c.describeStatement()
	case c.accept("EXECUTE"):
		fail(c.expected("STATEMENT SET BEGIN"))
	case unsupportedStatements[c.word()]:
		fail(c.unsupported(c.word()))
	case c.is("."):
		fail(c.expected("a statement").WithHint(
			"dot commands work only at the shell's prompt; a script has SHOW TABLES, SHOW CREATE TABLE and SET"))
	}
	fail(c.expected("a statement").Suggest(c.word(), slices.Sorted(maps.Keys(statementWords))))
	return nil
}

// finalQuery reads a query that ends its statement, perhaps with EMIT CHANGES.
func (c *cursor) finalQuery() (query *ast.Query, emitChanges bool) {
	end := c.limit
	if emitChanges = end-c.at > 2 && c.isAt(end-2, "EMIT") && c.isAt(end-1, "CHANGES"); emitChanges {
		end -= 2
	}
	c.upTo(end, func() { query = c.query() })
	c.at = c.limit
	return query, emitChanges
}

func (c *cursor) insert() *ast.Insert {
	insert := &ast.Insert{Overwrite: c.accept("OVERWRITE TABLE", "OVERWRITE INTO", "OVERWRITE")}
	if !insert.Overwrite {
		c.refuse("OR REPLACE", "OR IGNORE", "IGNORE")
		c.expect("INTO")
	}
	insert.Table, insert.Hints = c.objectName(), c.hints()
	if c.accept("AS") {
		insert.Alias = c.name()
	}
	if c.accept("PARTITION") {
		c.inParentheses(func() {
			c.list(func() {
				column := c.name()
				c.expect("=")
				value := c.expression(c.find(","))
				insert.Partition = append(insert.Partition, ast.Assignment{Column: column, Value: value})
			})
		})
	}
	if !c.accept("DEFAULT VALUES") {
		insert.Columns = c.optionalNames()
		c.upTo(c.conflictClause(), func() { insert.Query, insert.EmitChanges = c.finalQuery() })
	}
	insert.Conflict = c.onConflict()
	return insert
}

func (c *cursor) update() *ast.Update {
	return &ast.Update{Table: c.table(), Set: c.assignments(), Where: c.where()}
}

func (c *cursor) assignments() (set []ast.Assignment) {
	c.expect("SET")
	c.list(func() {
		column := c.name()
		if c.accept(".") {
			column = c.anyName()
		}
		c.expect("=")
		set = append(set, ast.Assignment{Column: column, Value: c.expression(c.find(",", "WHERE"))})
	})
	return set
}

func (c *cursor) where() ast.Expr {
	if !c.accept("WHERE") {
		return nil
	}
	return c.expression(c.limit)
}

func (c *cursor) statementSet() *ast.StatementSet {
	if c.done() || !c.isAt(c.limit-1, "END") {
		c.at = c.limit
		fail(c.expected("the END of the statement set"))
	}
	set := &ast.StatementSet{}
	c.upTo(c.limit-1, func() {
		for len(set.Inserts) == 0 || !c.done() {
			if !c.is("INSERT") {
				fail(c.expected("INSERT").
					WithHint("a statement set holds one or more INSERT statements and nothing else"))
			}
			c.upTo(c.find(";"), func() { set.Inserts = append(set.Inserts, c.statement().(*ast.Insert)) })
			c.accept(";")
		}
	})
	c.expect("END")
	return set
}

func (c *cursor) explain() *ast.Explain {
	explain := &ast.Explain{Analyze: c.accept("ANALYZE")}
	for c.accept("PLAN FOR", "ESTIMATED_COST", "CHANGELOG_MODE", "PLAN_ADVICE", ",") {
		continue // Flink's optional details are always shown
	}
	if !c.isAny("SELECT", "WITH", "VALUES", "TABLE", "(", "INSERT", "UPDATE", "DELETE", "EXECUTE", "STATEMENT") {
		fail(c.expected("a query, INSERT, UPDATE or DELETE to explain"))
	}
	explain.Statement = c.statement()
	return explain
}

func (c *cursor) explainWhy() *ast.ExplainWhy {
	why := &ast.ExplainWhy{}
	if !c.is("(") {
		fail(c.expected("a condition in parentheses").WithHint("write EXPLAIN WHY (o.id = 42) SELECT ..."))
	}
	c.inParentheses(func() {
		first := c.at
		why.Condition = c.expression(c.limit)
		c.at = c.limit
		why.ConditionText = c.since(first)
	})
	switch {
	case c.accept("FOR JOB"):
		why.Kind, why.Name = ast.JobObject, c.jobName()
	case c.accept("FOR VIEW", "FOR MATERIALIZED VIEW"):
		why.Kind, why.Name = ast.ViewObject, c.objectName()
	case c.isAny("SELECT", "WITH", "VALUES", "TABLE", "(", "INSERT"):
		why.Query = c.statement()
	default:
		fail(c.expected("a query, an INSERT, FOR JOB or FOR VIEW"))
	}
	return why
}

// jobName reads a name, which Flink writes as text.
func (c *cursor) jobName() ast.Ident {
	if c.kind() == stringToken {
		return ast.Ident{Pos: c.pos(), Name: c.stringValue()}
	}
	return c.name()
}

func (c *cursor) analyze() *ast.Analyze {
	analyze := &ast.Analyze{Table: c.objectName()}
	if c.accept("COMPUTE STATISTICS") && !c.accept("FOR ALL COLUMNS") && c.accept("FOR COLUMNS") {
		c.list(func() { c.name() }) // every column is analyzed
	}
	return analyze
}

var listings = map[string]ast.ObjectKind{
	"TABLES": ast.TableObject, "STREAMS": ast.StreamObject, "VIEWS": ast.ViewObject,
	"JOBS": ast.JobObject, "FUNCTIONS": ast.FunctionObject,
	"DATABASES": ast.DatabaseObject, "CATALOGS": ast.CatalogObject, "MODULES": ast.ModuleObject,
}

func (c *cursor) show() ast.Statement {
	switch {
	case c.accept("CREATE FUNCTION"):
		return &ast.ShowCreate{Name: c.objectName(), Function: true}
	case c.accept("CREATE"):
		c.accept("TABLE", "STREAM", "VIEW", "MATERIALIZED VIEW")
		return &ast.ShowCreate{Name: c.objectName()}
	case c.accept("CURRENT"):
		return &ast.ShowCurrent{Kind: c.objectKind(ast.DatabaseObject, ast.CatalogObject)}
	case c.accept("COLUMNS FROM", "COLUMNS IN"):
		describe := &ast.Describe{Table: c.objectName()}
		describe.Like, describe.Unlike = c.namePattern()
		return describe
	case c.accept("FULL MODULES"):
		return &ast.Show{Kind: ast.ModuleObject, Full: true}
	}
	parameter := c.shownParameter()
	if parameter != nil {
		return parameter
	}
	onlyUsers := c.is("USER FUNCTIONS") && c.accept("USER")
	kind, ok := listings[c.word()]
	if !ok {
		known := slices.Sorted(maps.Keys(listings))
		fail(c.expected(strings.Join(known, ", ")+" or CREATE").Suggest(c.word(), known))
	}
	c.at++
	show := &ast.Show{Kind: kind, OnlyUsers: onlyUsers}
	switch {
	case kind == ast.ModuleObject:
		return show
	case !c.accept("FROM", "IN"):
	case kind == ast.DatabaseObject:
		checkCatalog(c.name())
	default:
		show.From = c.databaseName()
	}
	show.Like, show.Unlike = c.namePattern()
	return show
}

// namePattern reads the [NOT] LIKE that may end a SHOW statement.
func (c *cursor) namePattern() (pattern string, negated bool) {
	negated = c.is("NOT")
	if c.accept("LIKE", "ILIKE", "NOT LIKE", "NOT ILIKE") {
		pattern = c.stringValue()
	}
	return pattern, negated
}

func (c *cursor) describeStatement() *ast.Describe {
	switch {
	case c.kind() == stringToken:
		pos := c.pos()
		all := &ast.Select{Pos: pos, Items: []ast.SelectItem{{Pos: pos}},
			From: &ast.File{Pos: pos, Path: c.stringValue()}}
		return &ast.Describe{Query: &ast.Query{Pos: pos, Body: all}}
	case c.isAny("SELECT", "WITH", "VALUES", "("):
		query, _ := c.finalQuery()
		return &ast.Describe{Query: query}
	case c.isNameAt(c.at + 1):
		c.accept("TABLE", "STREAM", "VIEW", "EXTENDED")
	}
	return &ast.Describe{Table: c.objectName()}
}

// options reads 'key' = 'value' pairs up to the limit.
func (c *cursor) options() (options []ast.Option) {
	seen := map[string]bool{}
	for !c.done() {
		option := ast.Option{Pos: c.pos(), Key: c.optionText()}
		c.expect("=")
		option.ValuePos, option.Value = c.pos(), c.optionText()
		if seen[option.Key] {
			fail(diag.Errorf(option.Pos, "option %s is given twice", excerpt(option.Key)))
		}
		seen[option.Key] = true
		if options = append(options, option); !c.done() {
			c.expect(",")
		}
	}
	return options
}

func (c *cursor) optionText() string {
	if c.kind() != stringToken {
		fail(c.expected("text in single quotes").WithHint("an option is written 'key' = 'value'"))
	}
	return c.stringValue()
}

// hints reads any /*+ .. */ comments that come next.
func (c *cursor) hints() (hints []ast.Hint) {
	for ; c.kind() == hintToken; c.at++ {
		comment := c.text(c.at)
		inner := newCursor(comment[len("/*+"):len(comment)-len("*/")], c.pos().Offset()+len("/*+"), 0)
		for !inner.done() {
			hints = append(hints, inner.hint())
			inner.accept(",")
		}
	}
	return hints
}

func (c *cursor) hint() ast.Hint {
	hint := ast.Hint{Name: c.anyName()}
	hint.Name.Name = strings.ToUpper(hint.Name.Name)
	if !c.is("(") {
		return hint
	}
	c.inParentheses(func() {
		if c.isAt(c.at+1, "=") {
			hint.Options = c.options()
		}
		for !c.done() {
			hint.Args = append(hint.Args, ast.Ident{Pos: c.pos(), Name: c.settingText(c.at + 1)})
			c.accept(",")
		}
	})
	return hint
}
