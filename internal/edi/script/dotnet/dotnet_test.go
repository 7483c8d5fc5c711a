package dotnet

import (
	"math"
	"math/rand/v2"
	"strconv"
	"testing"
)

func TestWrittenNumbersReadBack(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 20_000 {
		f := random.NormFloat64() * math.Pow10(random.IntN(60)-30)
		roundTrip, _ := FormatFloat(f, 64, "R")
		for _, text := range []string{roundTrip, FormatXPath(f)} {
			back, err := ParseFloat(text, Float)
			if back != f || err != nil {
				t.Fatalf("%v was written as %s, and read as %v, %v", f, text, back, err)
			}
		}
	}
}

func TestDatesThatDotNetReadsOddlyAreRefused(t *testing.T) {
	for _, text := range []string{"12 March", "Jan 1 10:30", "00-1-Jan", "31 Feb 02", "1/2/2027T10:30:00", "T10:00"} {
		d, err := Parse(text, 0)
		if err != errDateForm {
			t.Errorf("%s gave %v, %v", text, d.Time(), err)
		}
	}
}

func FuzzNumber(f *testing.F) {
	f.Add("-1,234.50e2", "#,##0.0;(0);'-'")
	f.Add("(.5)", "E3")
	f.Fuzz(func(t *testing.T, text, format string) {
		n, err := ParseFloat(text, Any)
		plain, plainErr := strconv.ParseFloat(text, 64)
		if err == nil && plainErr == nil && n != plain && !math.IsNaN(n) {
			t.Errorf("%q was read as %v", text, n)
		}
		FormatFloat(n, 64, format)
		d, err := ParseDecimal(text, Any)
		if err != nil {
			return
		}
		written, _ := d.Format("")
		back, err := ParseDecimal(written, Number)
		if err != nil || back.Compare(d) != 0 {
			t.Errorf("%q was written as %s, which does not read back: %v", text, written, err)
		}
	})
}

func FuzzDate(f *testing.F) {
	f.Add("2027-01-02T09:21:19.5+02:00", "yyyy-MM-ddTHH:mm:ss.FFFK")
	f.Add("Sat, 2 Jan 27 3:04 PM", "ddd, d MMM yy h:mm tt")
	f.Fuzz(func(t *testing.T, text, format string) {
		d, err := ParseExact(text, format, AdjustToUniversal)
		if err != nil {
			d, err = Parse(text, AdjustToUniversal)
		}
		if err != nil || d.Ticks() > MaxDateTime {
			return
		}
		d.Format(format)
		written, _ := d.Format("o")
		back, err := Parse(written, RoundtripKind)
		if back != d || err != nil {
			t.Errorf("%q was written as %s, which does not read back: %v", text, written, err)
		}
	})
}
