package stream

import (
	"cmp"
	"math/big"
	"regexp"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func specsOf(t rapid.TB, options string) []keySpec {
	specs, ignored, err := parseKeySpecs(options)
	if err != nil || ignored != nil {
		t.Fatalf("%s: %v, and %q is passed over", options, err, ignored)
	}
	return specs
}

func TestKeySpecsFindTheirBytes(t *testing.T) {
	for _, c := range []struct{ options, separator, key, want string }{
		{"-k2", ":", "a:bc:d", "bc:d"},
		{"-k 2,2", ":", "a:bc:d", "bc"},
		{"-k2,9", ":", "a:bc:d", "bc:d"},
		{"-k1.3,1.4", ":", "a:bc:d", "bc"},
		{"-k2.2,2.0", ":", "a:bc:d", "c"},
		{"-k2,2", ":", "a::d", ""},
		{"-k3,1", ":", "a:bc:d", ""},
		{"-k2,2", ":", "a:", "missing"},
		{"-k4", ":", "a:bc:d", "missing"},
		{"-r", ":", "", "missing"},
		{"-k1,1", "::", "a::bc::de", "a"},
		{"-k2,2", "::", "a::bc::de", "bc:"},
		{"-k3,3", "::", "a::bc::de", "e"},
	} {
		got, found := specsOf(t, c.options)[0].find(c.key, c.separator)
		if !found {
			got = "missing"
		}
		if got != c.want {
			t.Errorf("%s of %q is %q, want %q", c.options, c.key, got, c.want)
		}
	}
}

func TestKeysSortAsTheirSpecsSay(t *testing.T) {
	long := strings.Repeat("9", 254)
	for options, want := range map[string][]string{
		"-n":             {"", "-1" + long, "-" + long, "-1.5", "-1", "+7", "0.01", "2e9", "10", long, "1" + long, "10" + long},
		"-k2,2r":         {"x:b", "x:ab", "x:a\x00", "x:a", "x::y", "x"},
		"-r -k1,1n -k2":  {"2:b", "2:a", "10:b"},
		"-k1,1 -k2,2 -n": {"2:3", "2:20", "10:1"},
	} {
		k := keying{Separator: ":", Order: specsOf(t, options)}
		got := slices.Clone(want)
		slices.Reverse(got)
		slices.SortFunc(got, func(a, b string) int { return strings.Compare(k.encoder()(a), k.encoder()(b)) })
		if !slices.Equal(got, want) {
			t.Errorf("%s sorts as %.20q", options, got)
		}
	}
}

var leadingNumber = regexp.MustCompile(`^(-?)(\d*)(?:\.(\d*))?`)

func compareBySpec(spec keySpec, a, b string) int {
	value := func(text string) *big.Rat {
		parts := leadingNumber.FindStringSubmatch(text)
		n, _ := new(big.Rat).SetString(parts[1] + "0" + parts[2] + "." + parts[3] + "0")
		return n
	}
	a, hasA := spec.find(a, ":")
	b, hasB := spec.find(b, ":")
	switch {
	case hasA == hasB && spec.Numeric:
		return value(a).Cmp(value(b))
	case hasA == hasB:
		return strings.Compare(a, b)
	case hasA:
		return 1
	}
	return -1
}

func TestEncodedKeysCompareAsTheirSpecsDo(t *testing.T) {
	options := rapid.StringMatching(`(-k[1-3](\.[12])?(,[1-3](\.[0-3])?)?n?r? ){1,3}`)
	key := rapid.StringOfN(rapid.RuneFrom([]rune("0019.-::\x00a")), 0, 8, -1)
	rapid.Check(t, func(t *rapid.T) {
		k := keying{Separator: ":", Order: specsOf(t, options.Draw(t, "options"))}
		a, b, want := key.Draw(t, "a"), key.Draw(t, "b"), 0
		for _, spec := range k.Order {
			if spec.Reverse {
				want = cmp.Or(want, compareBySpec(spec, b, a))
			} else {
				want = cmp.Or(want, compareBySpec(spec, a, b))
			}
		}
		x, y := k.encoder()(a), k.encoder()(b)
		if tied := x[:comparedLength(x)] == y[:comparedLength(y)]; tied != (want == 0) || !tied && strings.Compare(x, y) != want {
			t.Fatalf("%x and %x should compare as %d", x, y, want)
		}
		if k.decode(x) != a {
			t.Fatalf("came back as %q", k.decode(x))
		}
	})
}

func TestHashes(t *testing.T) {
	byFields := func(options string) keying {
		return keying{Separator: ":", ByFields: true, Partition: specsOf(t, options)}
	}
	for _, c := range []struct {
		keying
		key  string
		want int32
	}{
		{keying{}, "a\xff", (31+'a')*31 - 1},
		{keying{Separator: ":", Order: specsOf(t, "-nr")}, "7", 31 + '7'},
		{keying{Offsets: true}, "4294967299", 2},
		{keying{Offsets: true, ByFields: true}, "12", '1'*31 + '2'},
		{byFields(""), "é", 0xE9},
		{byFields("-k3,3 -k9 -k1,1"), "a:b:c", 'c'*31 + 'a'},
		{byFields("-k1,1"), "\xff:b", (-0x11*31-0x41)*31 - 0x43},
	} {
		if got := c.hash(c.encoder()(c.key)); got != c.want {
			t.Errorf("%+v hashes %q to %d, want %d", c.keying, c.key, got, c.want)
		}
	}
}
