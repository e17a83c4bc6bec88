package words

import "testing"

func TestPrintableKeepsTextAndEscapesCommands(t *testing.T) {
	for text, want := range map[string]string{
		`naïve 日本語 "x" \ ` + "\ufffd": `naïve 日本語 "x" \ ` + "\ufffd",
		"a\x1b[2Jb\r\n\t\x00":         `a\x1b[2Jb\r\n\t\x00`,
		"\x9b\u009b\x7f":              `\x9b\u009b\x7f`,
		"gpj.\u202eexe":               `gpj.\u202eexe`,
	} {
		if got := Printable(text); got != want {
			t.Errorf("Printable(%q) = %q, want %q", text, got, want)
		}
	}
}
