package files

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/endpoint"
)

func TestASheetIsNotWrittenOverAnothersSave(t *testing.T) {
	everywhere(t, func(f folder) {
		open := func(sheet string) endpoint.Sink {
			file := f.file("book.xlsx")
			file.Sheet = sheet
			sink := f.openSink(file, endpoint.Load{Mode: endpoint.Replace})
			_, err := sink.Write(f.Context(), write(sheet))
			f.must(err)
			return sink
		}
		for _, sheet := range []string{"A", "B"} {
			sink := open(sheet)
			_, err := sink.Commit(f.Context())
			f.must(err)
			f.must(sink.Close())
		}
		f.expect(f.file("book.xlsx"), "id / 2: A")

		late := open("C")
		defer late.Close()
		f.put("book.xlsx", "saved meanwhile")
		if _, err := late.Commit(f.Context()); err == nil || !strings.Contains(err.Error(), "saved by something else") {
			f.Errorf("got %v", err)
		}
	})
}
