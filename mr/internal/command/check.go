package command

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// ErrOnlyInBash marks a line that needs something that Bash has and this shell lacks.
var ErrOnlyInBash = errors.New("mrnode's shell lacks it")

// missingVariables are kept up to date by Bash, and would silently be empty.
var missingVariables = []string{"BASHPID", "EPOCHREALTIME", "EPOCHSECONDS", "PIPESTATUS", "SECONDS"}

// Check reports a line that the shell cannot run: one with a syntax error, or else with [ErrOnlyInBash].
func Check(line string) error {
	file, err := parseText(line)
	if err != nil {
		return err
	}
	if len(file.Stmts) == 0 {
		return errors.New("there is no command in it")
	}
	for node := range syntax.Preorder(file) {
		if feature := missingFeature(node); feature != "" {
			return fmt.Errorf("it uses %s, and %w", feature, ErrOnlyInBash)
		}
	}
	return nil
}

// parseText also refuses a function with no name, which the parser lets through.
func parseText(text string) (*syntax.File, error) {
	file, err := syntax.NewParser().Parse(strings.NewReader(text), "")
	if err != nil {
		return nil, err
	}
	for node := range syntax.Preorder(file) {
		if f, ok := node.(*syntax.FuncDecl); ok && f.Name == nil {
			return nil, errors.New("a function has no name")
		}
	}
	return file, nil
}

// missingFeature names what a node needs, if the shell would get that wrong or fail on it in every task.
func missingFeature(node syntax.Node) string {
	switch n := node.(type) {
	case *syntax.TimeClause: // its report would land among the results
		return "the keyword time"
	case *syntax.CoprocClause:
		return "coproc"
	case *syntax.ParamExp:
		if n.Param != nil && slices.Contains(missingVariables, n.Param.Value) {
			return "$" + n.Param.Value
		}
	case *syntax.ArithmExp:
		return missingOperand(n.X)
	case *syntax.ArithmCmd:
		return missingOperand(n.X)
	case *syntax.ParenArithm:
		return missingOperand(n.X)
	case *syntax.UnaryArithm:
		return missingOperand(n.X)
	case *syntax.BinaryArithm:
		return cmp.Or(missingOperand(n.X), missingOperand(n.Y))
	case *syntax.CallExpr:
		if len(n.Args) > 1 && slices.Contains([]string{"ulimit", "umask"}, n.Args[0].Lit()) { // its umask reaches no program
			return n.Args[0].Lit()
		}
	case *syntax.Redirect:
		return missingRedirect(n)
	}
	return ""
}

// missingOperand is for arithmetic, where a variable needs no $.
func missingOperand(x syntax.ArithmExpr) string {
	if word, ok := x.(*syntax.Word); ok && slices.Contains(missingVariables, word.Lit()) {
		return "$" + word.Lit()
	}
	return ""
}

func missingRedirect(r *syntax.Redirect) string {
	target := r.Word.Lit()
	switch {
	case r.N != nil && !slices.Contains([]string{"0", "1", "2"}, r.N.Value):
		return "descriptor " + r.N.Value
	case r.Op == syntax.RdrClob, r.Op == syntax.RdrInOut,
		r.Op == syntax.DplOut && !slices.Contains([]string{"", "-", "1", "2"}, target),
		r.Op == syntax.DplIn && target != "" && target != "-":
		return "the redirection " + r.Op.String() + target
	}
	return ""
}
