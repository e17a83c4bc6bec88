package command

import (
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

	functions map[string]bool
	settling  bool // all places are known, so statements may be rewritten
}

// place says what the shell does with a command's status.
type place struct {
	tested  bool // the script deals with a failure itself, as in a condition or before ||
	decides bool // the script acts on this very status, so it must be the true one
	dropped bool // the shell would go on after a failure, as in $(...), in the background or before &&
}

// margin is the indent that keeps the positions in a line apart from those in what it evaluates or sources.
const margin = 1000

func parse(line string) (*script, error) {
	file, err := parseText(strings.Repeat(" ", margin) + line)
	if err != nil {
		return nil, err
	}
	s := &script{file: file, places: map[syntax.Pos]place{}, calls: map[string]place{}, functions: map[string]bool{}}
	// A function's commands take after its calls, which come later, and may be in other functions.
	for {
		before := maps.Clone(s.calls)
		if s.list(file.Stmts, place{}); maps.Equal(before, s.calls) {
			break
		}
	}
	s.settling = true
	s.list(file.Stmts, place{})
	return s, nil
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
			s.statement(stmt, place{tested: p.tested, dropped: p.dropped})
		}
	}
}

func (s *script) statement(stmt *syntax.Stmt, p place) {
	condition := place{tested: true, decides: true}
	if stmt.Negated {
		p = condition
	} else if stmt.Background {
		p = place{dropped: true}
	}
	inner := place{tested: p.tested, dropped: p.dropped}
	for _, redirect := range stmt.Redirs {
		s.nested(redirect, inner)
	}
	switch c := stmt.Cmd.(type) {
	case nil:
	case *syntax.CallExpr:
		s.call(c, p)
	case *syntax.BinaryCmd:
		switch c.Op {
		case syntax.OrStmt:
			s.statement(c.X, condition)
		case syntax.AndStmt:
			regroup(c)
			s.statement(c.X, place{tested: p.tested, decides: true, dropped: true})
		default: // whoever tests a pipeline means its last command
			s.statement(c.X, place{dropped: p.tested || p.dropped})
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
		s.functions[c.Name.Value] = true
		s.statement(c.Body, s.calls[c.Name.Value])
	default:
		s.nested(c, p)
	}
	if s.settling && !p.tested && !p.decides {
		s.settle(stmt)
	}
}

func (s *script) call(c *syntax.CallExpr, p place) {
	if len(c.Args) > 0 {
		name := c.Args[0].Lit()
		others := s.calls[name]
		s.calls[name] = place{p.tested || others.tested, p.decides || others.decides, p.dropped || others.dropped}
		s.places[c.Args[0].Pos()] = p
		p.decides = false // only a bare assignment has the status of its substitution
	}
	s.nested(c, p)
	if s.settling && isBareReturn(c) { // this shell's would return 0
		c.Args = append(c.Args, mustParse(": $?").Cmd.(*syntax.CallExpr).Args[1])
	}
}

// nested notes the places in the substitutions and statements within a node.
func (s *script) nested(node syntax.Node, p place) {
	within := place{tested: p.tested, decides: p.decides, dropped: true}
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

// regroup turns (a && b) && c into a && (b && c), which lets each be judged alone.
func regroup(list *syntax.BinaryCmd) {
	for {
		first, ok := list.X.Cmd.(*syntax.BinaryCmd)
		if !ok || first.Op != syntax.AndStmt {
			return
		}
		list.X, list.Y = first.X, &syntax.Stmt{Cmd: &syntax.BinaryCmd{Op: syntax.AndStmt, X: first.Y, Y: list.Y}}
	}
}

// settle mends the two statements whose status errexit would get wrong, given that nothing reads it.
func (s *script) settle(stmt *syntax.Stmt) {
	switch c := stmt.Cmd.(type) {
	case *syntax.ArithmCmd: // ((n++)) has the status 1 when n is 0
		call := mustParse(": x").Cmd.(*syntax.CallExpr)
		call.Args[1].Parts = []syntax.WordPart{&syntax.ArithmExp{X: c.X}}
		stmt.Cmd = call
	case *syntax.BinaryCmd:
		// Errexit takes the "no" of `grep -q x && echo found` for a failure at the end of a loop or the line,
		// and passes over the failure of `cd dir && make` anywhere else.
		otherwise := "(exit $?)"
		if s.isQuestion(c.X) {
			otherwise = "[ $? = 1 ]"
		}
		if c.Op == syntax.AndStmt {
			stmt.Cmd = &syntax.IfClause{
				Cond: []*syntax.Stmt{c.X}, Then: []*syntax.Stmt{c.Y},
				Else: &syntax.IfClause{Then: []*syntax.Stmt{mustParse(otherwise)}},
			}
		}
	}
}

// isQuestion reports whether the status 1 of a statement may mean "no". A program within it answers for its own failure.
func (s *script) isQuestion(stmt *syntax.Stmt) bool {
	if stmt.Negated {
		return true
	}
	switch c := stmt.Cmd.(type) {
	case *syntax.BinaryCmd:
		return s.isQuestion(c.Y)
	case *syntax.Block:
		return len(c.Stmts) > 0 && s.isQuestion(c.Stmts[len(c.Stmts)-1])
	case *syntax.Subshell:
		return len(c.Stmts) > 0 && s.isQuestion(c.Stmts[len(c.Stmts)-1])
	case *syntax.CallExpr:
		var words []string
		for _, arg := range c.Args {
			words = append(words, arg.Lit())
		}
		return len(words) == 0 || s.functions[words[0]] || slices.Contains(askingBuiltins, words[0]) || searchIn(words) >= 0
	}
	return true
}

var askingBuiltins = []string{"[", "test", "read", "let", "command", "type", "true", "false"}

func isBareReturn(c *syntax.CallExpr) bool { return len(c.Args) == 1 && c.Args[0].Lit() == "return" }

func isAndOr(stmt *syntax.Stmt) bool {
	list, ok := stmt.Cmd.(*syntax.BinaryCmd)
	return ok && (list.Op == syntax.AndStmt || list.Op == syntax.OrStmt)
}

// readsStatus reports whether the first command in a statement expands $?, or returns it.
func readsStatus(stmt *syntax.Stmt) (reads bool) {
	if call, ok := stmt.Cmd.(*syntax.CallExpr); ok && isBareReturn(call) {
		return true
	}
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
