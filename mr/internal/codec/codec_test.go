package codec

import (
	"cmp"
	"container/list"
	"errors"
	"math"
	"math/big"
	"math/rand/v2"
	"net"
	"net/netip"
	"net/url"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"mrnode/mr/wire"
)

func must[T any](c *Codec[T], err error) *Codec[T] {
	if err != nil {
		panic(err)
	}
	return c
}

func keyOf[T any](k T) string { return strings.Clone(must(For[T](KeyRole)).Key(k)) }

// dice makes values from few choices, so that ties and near ties are common.
type dice struct{ *rand.Rand }

func newDice() dice { return dice{rand.New(rand.NewPCG(1, 2))} }

func pick[T any](d dice, choices ...T) T { return choices[d.IntN(len(choices))] }

func (d dice) text() string {
	s := pick(d, "", "", "", "seven..", "eight...", strings.Repeat("x", 62), strings.Repeat("x", 200))
	for range d.IntN(4) {
		s += pick(d, "\x00", "\x01", "\x02", "a", "\xfe", "\xff")
	}
	return s
}

func (d dice) float() float64 {
	return pick(d, 0, math.Copysign(0, -1), math.NaN(), -math.NaN(), math.Inf(1), math.Inf(-1), 1.5, -1.5, 5e-324)
}

func (d dice) time() time.Time {
	t := pick(d, time.Time{}, time.Unix(0, 0), time.Unix(0, 1), time.Unix(-1, 999), time.Date(-5, 1, 1, 0, 0, 0, 0, time.UTC), time.Unix(1<<40, 0))
	return t.In(pick(d, time.UTC, time.FixedZone("", 3600), time.FixedZone("X", -7200)))
}

func many[T any](d dice, one func() T) (all []T) {
	for range d.IntN(3) {
		all = append(all, one())
	}
	return all
}

type inner struct {
	n    int16
	Name string
}

type everything struct {
	flag  bool
	inner // its fields are promoted
	x     float64
	_     int
	none  struct{} //nolint:unused // only the codec sees it
	tags  []string
	when  time.Time
	pair  [2]int
	id    [2]byte
	data  []byte
	addr  netip.Addr
	big   *big.Int
	u     uint32
}

func (d dice) everything() everything {
	return everything{
		flag: pick(d, false, true), inner: inner{pick[int16](d, math.MinInt16, -1, 0, 256), d.text()}, x: d.float(),
		tags: many(d, d.text), when: d.time(), pair: [2]int{d.IntN(3) - 1, d.IntN(2)}, id: [2]byte{pick[byte](d, 0, 255), 1}, data: []byte(d.text()),
		addr: pick(d, netip.Addr{}, netip.MustParseAddr("9.0.0.1"), netip.MustParseAddr("10.0.0.0"), netip.MustParseAddr("::1"), netip.MustParseAddr("fe80::1%eth0")),
		big:  big.NewInt(pick[int64](d, 0, 1, -1, 255, 256, -255, -256, math.MinInt64)), u: pick[uint32](d, 0, 1, math.MaxUint32),
	}
}

// near changes one field of e, or none.
func (d dice) near(e everything) everything {
	o := d.everything()
	pick(d, func() { e.flag = o.flag }, func() { e.n = o.n }, func() { e.Name = o.Name }, func() { e.x = o.x }, func() { e.tags = o.tags },
		func() { e.when = o.when }, func() { e.pair = o.pair }, func() { e.id = o.id }, func() { e.data = o.data },
		func() { e.addr = o.addr }, func() { e.big = o.big }, func() { e.u = o.u }, func() { e = o })()
	return e
}

func compareEverything(a, b everything) int {
	rank := map[bool]int{true: 1}
	return cmp.Or(rank[a.flag]-rank[b.flag], cmp.Compare(a.n, b.n), cmp.Compare(a.Name, b.Name), cmp.Compare(a.x, b.x), slices.Compare(a.tags, b.tags),
		a.when.Compare(b.when), slices.Compare(a.pair[:], b.pair[:]), slices.Compare(a.id[:], b.id[:]), slices.Compare(a.data, b.data),
		a.addr.Compare(b.addr), a.big.Cmp(b.big), cmp.Compare(a.u, b.u))
}

func TestKeysSortFieldByFieldAndComeBack(t *testing.T) {
	for _, order := range []struct {
		fields  []Field
		leading func(a, b everything) int
	}{
		{nil, func(_, _ everything) int { return 0 }},
		{[]Field{{"", true}}, func(a, b everything) int { return compareEverything(b, a) }},
		{[]Field{{"Name", true}, {"x", true}}, func(a, b everything) int { return cmp.Or(cmp.Compare(b.Name, a.Name), cmp.Compare(b.x, a.x)) }},
		{[]Field{{"when", false}, {"inner.n", true}}, func(a, b everything) int { return cmp.Or(a.when.Compare(b.when), cmp.Compare(b.n, a.n)) }},
		{[]Field{{"tags", true}, {"big", true}, {"inner", false}}, func(a, b everything) int {
			return cmp.Or(slices.Compare(b.tags, a.tags), b.big.Cmp(a.big), cmp.Compare(a.n, b.n), cmp.Compare(a.Name, b.Name))
		}},
	} {
		c, d := must(Ordered[everything](order.fields)), newDice()
		if c.Compare() != nil || c.Hash() != nil {
			t.Fatal("the type is said to bring its own order or hash")
		}
		for range 3000 {
			a := d.everything()
			b := d.near(a)
			x, y := strings.Clone(c.Key(a)), strings.Clone(c.Key(b))
			if got, want := cmp.Compare(x, y), cmp.Or(order.leading(a, b), compareEverything(a, b)); got != want {
				t.Fatalf("by %v, the order is %d and not %d:\n%+v\n%+v", order.fields, got, want, a, b)
			}
			if n := len(order.fields); cmp.Compare(c.Prefix(x, n), c.Prefix(y, n)) != order.leading(a, b) {
				t.Fatalf("by %v, the prefixes are out of order:\n%+v\n%+v", order.fields, a, b)
			}
			if back := c.FromKey(x); compareEverything(a, back) != 0 {
				t.Fatalf("by %v, %+v came back as %+v", order.fields, a, back)
			}
			back := c.FromText(strings.Clone(c.Text(a)))
			if compareEverything(a, back) != 0 || back.when.String() != a.when.String() || a.x == 0 && math.Signbit(a.x) != math.Signbit(back.x) {
				t.Fatalf("by %v, the value %+v came back as %+v", order.fields, a, back)
			}
		}
	}
}

func TestTextAndNumbersDescend(t *testing.T) {
	down, d := []Field{{Descending: true}}, newDice()
	texts, floats := must(Ordered[string](down)), must(Ordered[float64](down))
	for range 1000 {
		a, b, x, y := d.text(), d.text(), d.float(), d.float()
		if key := strings.Clone(texts.Key(a)); cmp.Compare(key, texts.Key(b)) != cmp.Compare(b, a) || texts.FromKey(key) != a || string(texts.Append(nil, a)) != a {
			t.Fatalf("%q against %q", a, b)
		}
		if key := strings.Clone(floats.Key(x)); cmp.Compare(key, floats.Key(y)) != cmp.Compare(y, x) || cmp.Compare(floats.FromKey(key), x) != 0 {
			t.Fatalf("%v against %v", x, y)
		}
	}
}

// Partitions and files depend on these bytes, on every machine.
func TestEncodingIsPinned(t *testing.T) {
	type key struct {
		n int
		s string
		f []float32
		t time.Time
	}
	const want = "\x7f\xff\xff\xff\xff\xff\xff\xfe" + "a\x01\x01\x00" + "\x02\xbf\x80\x00\x00\x01" + "\x80\x00\x00\x0e\x77\x91\xf7\x00\x00\x00\x00\x05\x00"
	if got := keyOf(key{-2, "a\x00", []float32{1}, time.Unix(0, 5)}); got != want {
		t.Errorf("got %q", got)
	}
	if keyOf([]int{}) != keyOf([]int(nil)) {
		t.Error("an empty slice and nil are two keys")
	}
}

type tree struct {
	label       string
	left, right *tree
	children    []tree
	index       map[string][]int
	set         map[[2]int8]struct{}
}

func (d dice) tree(depth int) (t tree) {
	t.label = d.text()
	if depth > 0 && d.IntN(3) > 0 {
		t.right, t.children = new(d.tree(depth-1)), many(d, func() tree { return d.tree(depth - 1) })
		t.index, t.set = map[string][]int{}, map[[2]int8]struct{}{{1, -1}: {}, {0, 0}: {}}
		for range d.IntN(12) {
			t.index[d.text()] = pick(d, nil, []int{}, []int{1, 2, 3, 4, 5})
		}
	}
	return t
}

func TestValuesComeBackAndHaveOneEncoding(t *testing.T) {
	c, d := must(For[tree]("value")), newDice()
	layout, ok := c.Layout().Type().Layout()
	if !ok || layout.Type() != c.Layout().Type() {
		t.Fatal("the type does not read back")
	}
	var all, kept []tree
	for range 200 {
		v := d.tree(3)
		encoded := strings.Clone(c.Encode(v))
		all, kept = append(all, v), append(kept, c.FromKey(encoded))
		if c.Encode(kept[len(kept)-1]) != encoded {
			t.Fatalf("%+v has two encodings", v)
		}
		if !layout.Fits(encoded) || layout.Fits(encoded[:d.IntN(len(encoded))]) {
			t.Fatalf("%q is mismeasured", encoded)
		}
	}
	if !reflect.DeepEqual(all, kept) {
		t.Error("values changed")
	}
}

func TestATimeKeepsItsLocation(t *testing.T) {
	york, err := time.LoadLocation("America/New_York")
	if err != nil {
		t.Fatal(err)
	}
	type day time.Time
	c, winter := must(For[day]("value")), time.Date(2026, 1, 1, 12, 0, 0, 0, york)
	back := time.Time(c.FromText(c.Text(day(winter))))
	if got, want := back.AddDate(0, 6, 0).String(), winter.AddDate(0, 6, 0).String(); got != want {
		t.Errorf("half a year later is %s and not %s", got, want)
	}
}

// celsius brings its own encoding, which is shorter than its fields'.
type celsius struct {
	degrees int
	cache   func() //nolint:unused // only the codec sees it
}

func (c celsius) MarshalBinary() ([]byte, error) {
	if c.degrees < 0 {
		return nil, errors.New("too cold")
	}
	return []byte{byte(c.degrees)}, nil
}

func (c *celsius) UnmarshalBinary(data []byte) error {
	c.degrees = int(data[0])
	return nil
}

func printed[T any](t *testing.T, v T, want string) {
	t.Helper()
	c := must(For[T]("value"))
	encoded := strings.Clone(c.Encode(v))
	layout, _ := c.Layout().Type().Layout()
	var cells []string
	for _, cell := range c.AppendCells(nil, v) {
		cells = append(cells, strings.Clone(cell.Text))
	}
	for _, got := range []string{string(c.Append(nil, v)), string(layout.Append(nil, encoded)), strings.Join(cells, "\t"), string(c.Append(nil, c.FromKey(encoded)))} {
		if got != want || !layout.Fits(encoded) {
			t.Errorf("%T is printed as %q and not %q", v, got, want)
		}
	}
}

func TestPrinting(t *testing.T) {
	type stamped struct {
		time.Time
		n int
	}
	type priced struct {
		celsius
		n int
	}
	noon := time.Date(2026, 5, 1, 12, 0, 0, 5e8, time.FixedZone("", 7200))
	printed(t, "a\x00\tb", "a\x00\tb")
	printed(t, -0.25, "-0.25")
	printed(t, struct{}{}, "")
	printed(t, complex64(1-2i), "1\t-2")
	printed(t, struct{ a, b inner }{inner{1, "x\x01"}, inner{-2, ""}}, "1\tx\x01\t-2\t")
	printed(t, stamped{noon, 7}, "2026-05-01T12:00:00.5+02:00\t7")
	printed(t, priced{celsius{degrees: 1}, 7}, "01\t7")
	printed(t, []*inner{{1, `"`}, nil}, `[{"n":1,"Name":"\""},null]`)
	printed(t, map[int][2]bool{10: {true}, -1: {}}, `{"-1":[false,false],"10":[true,false]}`)
	printed(t, struct{ a, b *string }{nil, new("x")}, "\tx")
	printed(t, [3]byte{0, 1, 255}, "0001ff")
	printed(t, []*big.Int{big.NewInt(-300)}, "[-300]")
	printed(t, big.NewRat(2, 6), "1/3")
	printed(t, net.IPv4(10, 0, 0, 1), "10.0.0.1")
	printed(t, netip.MustParsePrefix("10.0.0.0/8"), "10.0.0.0/8")
	printed(t, url.URL{Scheme: "s3", Host: "b", User: url.User("u")}, "s3://u@b")
	if c := must(For[inner](KeyRole)); c.Describe(c.Key(inner{3, "\x1b[2J"})) != `{3 "\x1b[2J"}` {
		t.Error("a key is not described safely")
	}
}

// folded brings its own order and hash.
type folded string

func (f folded) Compare(o folded) int {
	return strings.Compare(strings.ToLower(string(f)), strings.ToLower(string(o)))
}
func (f folded) Hash() uint64 { return uint64(len(f)) }

func TestOwnOrderAndHash(t *testing.T) {
	if c := must(For[folded](KeyRole)); c.Compare()("a", "B") >= 0 || c.Hash()("abc") != 3 {
		t.Error("the type's methods are not used")
	}
	if must(Ordered[folded]([]Field{{Descending: true}})).Compare()("a", "B") <= 0 {
		t.Error("the order is not reversed")
	}
	type key struct {
		names []folded
		share *big.Rat
		n     int
	}
	c := must(Ordered[key]([]Field{{"n", true}}))
	third, half := big.NewRat(1, 3), big.NewRat(1, 2)
	rising := []key{{nil, half, 2}, {[]folded{"a"}, nil, 1}, {[]folded{"A"}, third, 1}, {[]folded{"a"}, half, 1}, {[]folded{"A", ""}, third, 1}, {[]folded{"B"}, third, 1}}
	compare, hash := c.Compare(), c.Hash()
	for i, a := range rising {
		for j, b := range rising {
			if compare(a, b) != cmp.Compare(i, j) {
				t.Errorf("%v against %v is %d", a, b, compare(a, b))
			}
		}
	}
	// A share has an order and no hash, so it is left out.
	if hash(rising[2]) != hash(rising[3]) || hash(rising[2]) == hash(rising[4]) {
		t.Error("the hash is not made of the parts' own")
	}
}

func errorOf[T any](_ *Codec[T], err error) error { return err }

func panicOf[T any](v T) (err error) {
	defer func() { err, _ = recover().(error) }()
	must(For[T]("value")).Text(v)
	return nil
}

func TestRefusals(t *testing.T) {
	type event struct {
		Parts []struct{ Done chan int }
	}
	loop := &tree{}
	loop.left, loop.right = loop, loop
	for want, err := range map[string]error{
		"map[string]int cannot be a job's key: a map":    errorOf(For[map[string]int](KeyRole)),
		"codec.tree cannot be a job's key: in its part":  errorOf(For[tree](KeyRole)),
		"in its part Parts[i].Done, chan int means":      errorOf(For[event]("value")),
		"func() means nothing":                           errorOf(For[func()]("value")),
		"error is an interface":                          errorOf(For[struct{ E error }]("value")),
		"root.next, list.Element has an unexported":      errorOf(For[list.List]("value")),
		`no field "nane" Did you mean "Name"?`:           errorOf(Ordered[everything]([]Field{{Name: "nane"}})),
		"string has no fields":                           errorOf(Ordered[string]([]Field{{Name: "x"}})),
		"cannot be sorted by n, which is empty, is name": errorOf(Ordered[inner]([]Field{{Name: "n"}, {Name: "n"}})),
		"cannot be sorted by index: a map":               errorOf(Ordered[tree]([]Field{{Name: "index"}})),
		"*codec.tree refers to itself":                   panicOf(loop),
		"codec.celsius cannot be encoded: too cold":      panicOf(celsius{degrees: -1}),
	} {
		if !wire.HasCode(err, wire.Invalid) || !strings.Contains(err.Error()+" "+wire.AsError(err).Remedy, want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestDamagedTypesAreRefusedOrSafe(t *testing.T) {
	type both struct {
		e everything
		t tree
	}
	c, d := must(For[both]("value")), newDice()
	accepted := 0
	for range 5000 {
		stored, data := []byte(c.Layout().Type()), []byte(c.Encode(both{d.everything(), d.tree(1)}))
		target := pick(d, stored, data)
		target[d.IntN(len(target))] = byte(d.IntN(20))
		if layout, ok := Type(stored).Layout(); ok && layout.String() != "" && layout.Size() != 0 && layout.Fits(string(data)) {
			layout.Append(nil, string(data)) // must not panic
			accepted++
		}
	}
	if accepted == 0 || accepted == 5000 {
		t.Errorf("%d of 5000 damaged values were accepted, so one of the two ways was never tried", accepted)
	}
}

type visit struct {
	site  string
	day   int32
	score float64
}

func TestFlatStructsDoNotAllocate(t *testing.T) {
	type timed struct {
		visit
		at time.Time
	}
	c, v := must(For[timed](KeyRole)), timed{visit{"example.org", 3, 1.5}, time.Unix(5, 0).In(time.FixedZone("X", 60))}
	var line []byte
	if n := testing.AllocsPerRun(100, func() { line = c.Append(line[:0], timed{c.FromKey(c.Key(v)).visit, v.at}) }); n != 0 {
		t.Errorf("%v allocations for each record", n)
	}
}

func BenchmarkStruct(b *testing.B) {
	c := must(For[visit](KeyRole))
	for b.Loop() {
		c.FromKey(c.Key(visit{"example.org", 3, 1.5}))
	}
}
