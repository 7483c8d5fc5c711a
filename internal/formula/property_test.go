package formula

import (
	"flag"
	"fmt"
	"math/big"
	"os"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/formula/formulatest"
)

// TestMain makes the properties repeatable. The command line can still choose
// another seed or more checks.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "500", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

// naive evaluates a node for one row, by plain recursion and with a scan of the
// table for each lookup. It shares and remembers nothing.
func naive(f *frame, n *node, row []data.Value, asked *[]string) data.Value {
	switch n.op {
	case opConstant:
		return n.value
	case opColumn:
		return asOperand(row[n.index])
	case opChoose:
		rest := n.args
		for ; len(rest) > 1; rest = rest[2:] {
			switch v := naive(f, rest[0], row, asked); {
			case stops(v):
				return v
			case holds(v):
				return naive(f, rest[1], row, asked)
			}
		}
		return naive(f, rest[0], row, asked)
	}
	var args []data.Value
	for _, arg := range n.args {
		args = append(args, naive(f, arg, row, asked))
	}
	if n.op == opApply {
		return f.call(n, args)
	}
	if i := slices.IndexFunc(args, stops); i >= 0 {
		return args[i]
	}
	g := f.prog.groups[n.index]
	*asked = append(*asked, fmt.Sprint(g.Table, args))
	return f.record(n.index, args, scan(g, args))
}

func drawSource(t *rapid.T) table {
	texts := []data.Value{{}, data.TextValue("1"), data.TextValue("a"), data.TextValue("DK"), data.TextValue("CG"), data.TextValue(" ")}
	numbers := []data.Value{{}, data.IntValue(0), data.IntValue(1), data.IntValue(2), data.IntValue(10), data.IntValue(20)}
	mixed := slices.Concat(texts, numbers, []data.Value{data.BadValue("unreadable", "?"), data.UnsetValue(), data.FloatValue(2.5)})
	source := table{schema: data.Schema{column("s", data.Text), column("n", data.Int), column("mixed", data.Any)}}
	for range rapid.IntRange(0, 20).Draw(t, "rows") {
		var row []data.Value
		for _, values := range [][]data.Value{texts, numbers, mixed} {
			row = append(row, rapid.SampledFrom(values).Draw(t, "cell"))
		}
		source.rows = append(source.rows, row)
	}
	return source
}

func TestBatchedEvaluationEqualsRowByRow(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		where := "true"
		if rapid.Bool().Draw(t, "filtered") {
			where = strings.ReplaceAll(formulatest.Draw(t, 'B', 2), "SkipField()", "null")
		}
		var fields []string
		for _, kind := range "TTNB" {
			fields = append(fields, formulatest.Draw(t, kind, 4))
		}
		t.Logf("where %s\n%s", where, strings.Join(fields, "\n"))
		s := specOf(drawSource(t), where, fields...)
		s.Fields[0].Always = true
		p, err := Compile(s)
		if err != nil {
			t.Skip(err) // such as a literal that is no number
		}
		for range 2 { // the second batch reuses the first one's memory
			checkBatch(t, p, s, drawSource(t))
		}
	})
}

func checkBatch(t *rapid.T, p *Program, s Spec, source table) {
	r := &recorder{groups: p.Groups()}
	res, err := p.Eval(t.Context(), source.batch(), source.env(r))
	if err != nil {
		t.Fatal(err)
	}
	var asked []string
	// alone compiles a formula by itself, so that it shares no node with another.
	alone := func(formula Formula) func(row int) data.Value {
		single, err := Compile(specOf(source, "", formula.Text))
		if err != nil {
			t.Fatal(err)
		}
		return func(row int) data.Value { return naive(newFrame(single), single.fields[0], source.rows[row], &asked) }
	}

	var passed []int
	where := alone(*s.Where)
	for row := range source.rows {
		if holds(where(row)) {
			passed = append(passed, row)
		}
	}
	if !slices.Equal(res.Rows, passed) {
		t.Fatalf("rows %v passed, want %v", res.Rows, passed)
	}
	for i, formula := range s.Fields {
		field, info := alone(formula), p.Field(i)
		check := func(rows []int, cells *data.Column) {
			for j, row := range rows {
				got, want := cells.At(j), field(row)
				if got != want {
					t.Fatalf("field %d of row %v is %s, want %s", i, source.rows[row], literal(got), literal(want))
				}
				if k := got.Kind(); k == data.Unset && !info.Skips || !stops(got) && k != data.Null && info.Kind != data.Any && k != info.Kind {
					t.Fatalf("field %d gave %s, against %+v", i, k, info)
				}
			}
		}
		check(res.Rows, &res.Fields[i])
		if formula.Always {
			check(res.Dropped, &res.DroppedFields[i])
		}
	}
	if got, want := union(r.asked, nil), union(asked, nil); !slices.Equal(got, want) {
		t.Fatalf("looked up %q, want %q", got, want)
	}
}

func TestArithmeticEqualsRationalArithmetic(t *testing.T) {
	number := rapid.StringMatching(`-?(0|[1-9][0-9]{0,22}|9{15,19})(\.([0-9]{1,22}|9{1,18}|0{1,18}1))?`)
	rapid.Check(t, func(t *rapid.T) {
		a, b, places := number.Draw(t, "a"), number.Draw(t, "b"), rapid.IntRange(0, 20).Draw(t, "places")
		x, _ := new(big.Rat).SetString(a)
		y, _ := new(big.Rat).SetString(b)
		const exact = 50
		want := map[string]string{
			"a + b":                             new(big.Rat).Add(x, y).FloatString(exact),
			"a - b":                             new(big.Rat).Sub(x, y).FloatString(exact),
			"a * b":                             new(big.Rat).Mul(x, y).FloatString(exact),
			"If(a < b, -1, a > b, 1, 0)":        fmt.Sprint(x.Cmp(y)),
			fmt.Sprintf("Round(a, %d)", places): x.FloatString(places),
		}
		if y.Sign() != 0 {
			_, fraction, _ := strings.Cut(a, ".")
			quotient := new(big.Rat).Quo(x, y)
			whole := new(big.Rat).SetInt(new(big.Int).Quo(quotient.Num(), quotient.Denom()))
			want["a / b"] = quotient.FloatString(max(quotientPlaces, len(fraction)))
			want["Mod(a, b)"] = whole.Sub(x, whole.Mul(whole, y)).FloatString(exact)
		}
		source := table{
			data.Schema{column("a", data.Decimal), column("b", data.Decimal)},
			[][]data.Value{{data.DecimalValue(a), data.DecimalValue(b)}},
		}
		for formula, digits := range want {
			if got := results(t, source, formula); data.TrimZeros(got) != data.TrimZeros(digits) {
				t.Fatalf("%s = %s, want %s", formula, got, data.TrimZeros(digits))
			}
		}
	})
}
