package postgres

import (
	"fmt"
	"runtime"
	"testing"

	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
)

const relation = "R\x00\x00\x00\x07public\x00t\x00d\x00\x02" + "\x01k\x00\x00\x00\x00\x19\xff\xff\xff\xff" + "\x00v\x00\x00\x00\x00\x19\xff\xff\xff\xff"

// updates change the row with key a, as pgoutput would say it.
var updates = map[string]struct{ message, want string }{
	"a value":                     {"U\x00\x00\x00\x07N\x00\x02t\x00\x00\x00\x01an", "{map[a:false] false}"},
	"the key":                     {"U\x00\x00\x00\x07K\x00\x02t\x00\x00\x00\x01anN\x00\x02t\x00\x00\x00\x01bu", "{map[a:true b:false] false}"},
	"beside a large key":          {"U\x00\x00\x00\x07K\x00\x02t\x00\x00\x00\x01anN\x00\x02un", "{map[a:false] false}"},
	"beside a key that is absent": {"U\x00\x00\x00\x07N\x00\x02un", "{map[] true}"},
	"another table":               {"U\x00\x00\x00\x08N\x00\x02t\x00\x00\x00\x01an", "{map[] false}"},
}

func describedDecoder(t testing.TB) *decoder {
	d := newDecoder([]watched{{relations: []uint32{7}, key: []dialect.Column{{Field: data.Field{Name: "k"}}}}}, commit{})
	if _, err := d.decode([]byte(relation)); err != nil {
		t.Fatal(err)
	}
	return d
}

func TestAnUpdateNamesItsKeysOrEveryRow(t *testing.T) {
	for name, update := range updates {
		d := describedDecoder(t)
		_, err := d.decode([]byte(update.message))
		if got := fmt.Sprint(d.take().tables[0]); err != nil || got != update.want {
			t.Errorf("%s: got %s (%v), want %s", name, got, err, update.want)
		}
	}
}

func TestAMessageThatAnnouncesGigabytesIsRefusedWithoutThem(t *testing.T) {
	for _, message := range []string{"U\x00\x00\x00\aK\x00\x01t\x10\x00\x00\x00a", "T\x10\x00\x00\x00\x00"} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := parse([]byte(message))
		runtime.ReadMemStats(&after)
		if allocated := after.TotalAlloc - before.TotalAlloc; err == nil || allocated > 1<<20 {
			t.Errorf("%q gave %v, and allocated %d bytes", message, err, allocated)
		}
	}
}

func FuzzDecode(f *testing.F) {
	f.Add([]byte(relation))
	for _, update := range updates {
		f.Add([]byte(update.message))
	}
	f.Fuzz(func(t *testing.T, message []byte) {
		d := describedDecoder(t)
		if _, err := d.decode(message); err != nil && d.fresh.any() {
			t.Errorf("a message that cannot be read has changed rows: %v", err)
		}
	})
}
