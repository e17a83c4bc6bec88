package main

import "testing"

func TestSecurityRecipes(t *testing.T) { followRecipes(t, "../../docs/security.md") }
