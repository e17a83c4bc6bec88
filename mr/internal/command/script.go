package command

import (
	"errors"
	"maps"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// script is a parsed line, with what becomes of the status of each of its commands.
type script struct {
	file   *syntax.File
	places map[syntax.Pos]place // by the position of a command's name
	calls  map[string]place     // by name, for functions: all their calls together
}

// place says what the shell does with a command's status.
type place struct {
	tested      bool // the script deals with a failure itself, as in a condition or before ||
	decides     bool // the script acts on this very status, so it must be the true one
	substituted bool // in $(...) or <(...)
}

// Check reports a syntax error in a line for the shell.
func Check(line string) error {
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err == nil && len(file.Stmts) == 0 {
		return errors.New("there is no command in it")
	}
	return err
}

// margin is the indent that keeps the positions in a line apart from those in what it evaluates or sources.
const margin = 1000

func parse(line string) (*script, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(strings.Repeat(" ", margin)+line), "")
	if err != nil {
		return nil, err
	}
	s := &script{file: file, places: map[syntax.Pos]place{}, calls: map[string]place{}}
	// A function's commands take after its calls, which come later, and may be in other functions.
	for {
		before := maps.Clone(s.calls)
		if s.list(file.Stmts, place{}); maps.Equal(before, s.calls) {
			return s, nil
		}
	}
}

// list notes the places in statements that run in turn, of which the last gives the status.
func (s *script) list(stmts []*syntax.Stmt, p place) {
	for i, stmt := range stmts {
		switch {
		case i == len(stmts)-1:
			s.statement(stmt, p)
		case readsStatus(stmts[i+1]):
			if !isAndOr(stmt) { // errexit leaves the start of such a list be
				*stmt = syntax.Stmt{Position: stmt.Position, Cmd: &syntax.BinaryCmd{Op: syntax.AndStmt, X: new(*stmt), Y: mustParse(":")}}
			}
			s.statement(stmt, place{tested: true, decides: true})
		default:
			s.statement(stmt, place{tested: p.tested, substituted: p.substituted})
		}
	}
}

func (s *script) statement(stmt *syntax.Stmt, p place) {
	condition := place{tested: true, decides: true}
	if stmt.Negated || stmt.Background {
		p = condition
	}
	if !p.tested {
		settle(stmt)
	}
	inner := place{tested: p.tested, substituted: p.substituted}
	for _, redirect := range stmt.Redirs {
		s.nested(redirect, inner)
	}
	switch c := stmt.Cmd.(type) {
	case nil:
	case *syntax.CallExpr:
		s.call(c, p)
	case *syntax.BinaryCmd:
		if isAndOr(stmt) {
			s.statement(c.X, condition)
		} else {
			s.statement(c.X, inner)
		}
		s.statement(c.Y, p)
	case *syntax.Block:
		s.list(c.Stmts, p)
	case *syntax.Subshell:
		s.list(c.Stmts, p)
	case *syntax.IfClause:
		for ; c != nil; c = c.Else {
			s.list(c.Cond, condition)
			s.list(c.Then, p)
		}
	case *syntax.WhileClause:
		s.list(c.Cond, condition)
		s.list(c.Do, p)
	case *syntax.ForClause:
		s.nested(c.Loop, inner)
		s.list(c.Do, p)
	case *syntax.CaseClause:
		s.nested(c.Word, inner)
		for _, item := range c.Items {
			s.list(item.Stmts, p)
		}
	case *syntax.FuncDecl:
		s.statement(c.Body, s.calls[c.Name.Value])
	default:
		s.nested(c, p)
	}
}

func (s *script) call(c *syntax.CallExpr, p place) {
	if len(c.Args) > 0 {
		name := c.Args[0].Lit()
		others := s.calls[name]
		s.calls[name] = place{p.tested || others.tested, p.decides || others.decides, p.substituted || others.substituted}
		s.places[c.Args[0].Pos()] = p
		p.decides = false // only a bare assignment has the status of its substitution
	}
	s.nested(c, p)
}

// nested notes the places in the substitutions and statements within a node.
func (s *script) nested(node syntax.Node, p place) {
	within := place{tested: p.tested, decides: p.decides, substituted: true}
	syntax.Walk(node, func(node syntax.Node) bool {
		switch n := node.(type) {
		case *syntax.CmdSubst:
			s.list(n.Stmts, within)
		case *syntax.ProcSubst:
			s.list(n.Stmts, within)
		case *syntax.Stmt:
			s.statement(n, p)
		default:
			return true
		}
		return false
	})
}

// settle keeps the answer "no" in `grep -q x && echo found` from being a failure when it ends a loop or the line.
// The list becomes `if grep -q x; then echo found; else [ $? = 1 ]; fi`.
func settle(stmt *syntax.Stmt) {
	list, ok := stmt.Cmd.(*syntax.BinaryCmd)
	if !ok || list.Op != syntax.AndStmt {
		return
	}
	// (a && b) && c is a && (b && c), which lets each be judged alone.
	for {
		first, ok := list.X.Cmd.(*syntax.BinaryCmd)
		if !ok || first.Op != syntax.AndStmt {
			break
		}
		list.X, list.Y = first.X, &syntax.Stmt{Cmd: &syntax.BinaryCmd{Op: syntax.AndStmt, X: first.Y, Y: list.Y}}
	}
	if isQuestion(list.X) {
		stmt.Cmd = &syntax.IfClause{
			Cond: []*syntax.Stmt{list.X}, Then: []*syntax.Stmt{list.Y},
			Else: &syntax.IfClause{Then: []*syntax.Stmt{mustParse("[ $? = 1 ]")}},
		}
	}
}

// isQuestion reports whether the status 1 of a statement means "no".
func isQuestion(stmt *syntax.Stmt) bool {
	switch c := stmt.Cmd.(type) {
	case *syntax.TestClause, *syntax.ArithmCmd:
		return true
	case *syntax.BinaryCmd:
		// Under pipefail the 1 might also be that of a program before the question.
		return isQuestion(c.Y) && (isQuestion(c.X) || isCallOf(c.X, "echo", "printf"))
	case *syntax.CallExpr:
		var words []string
		for _, arg := range c.Args {
			words = append(words, arg.Lit())
		}
		if searchIn(words) >= 0 {
			return true
		}
	}
	return stmt.Negated || isCallOf(stmt, "[", "test")
}

func isCallOf(stmt *syntax.Stmt, names ...string) bool {
	call, ok := stmt.Cmd.(*syntax.CallExpr)
	return ok && len(call.Args) > 0 && slices.Contains(names, call.Args[0].Lit())
}

func isAndOr(stmt *syntax.Stmt) bool {
	list, ok := stmt.Cmd.(*syntax.BinaryCmd)
	return ok && (list.Op == syntax.AndStmt || list.Op == syntax.OrStmt)
}

// readsStatus reports whether the first command in a statement expands $?.
func readsStatus(stmt *syntax.Stmt) (reads bool) {
	var first *syntax.CallExpr
	syntax.Walk(stmt, func(node syntax.Node) bool {
		if first != nil && node != nil && node.Pos().After(first.End()) {
			return false
		}
		switch n := node.(type) {
		case *syntax.CallExpr:
			if first == nil {
				first = n
			}
		case *syntax.ParamExp:
			reads = reads || n.Param != nil && n.Param.Value == "?" && !stmt.Pos().After(n.Pos())
		}
		return true
	})
	return reads
}

// mustParse gives a statement of builtins.
func mustParse(text string) *syntax.Stmt {
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		panic(err)
	}
	return file.Stmts[0]
}
