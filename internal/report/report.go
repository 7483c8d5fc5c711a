// Package report shows a job and its runs to people: as one HTML page that needs nothing
// else, and as files for a spreadsheet. Text from a row is only ever text.
package report

import (
	"embed"
	"fmt"
	"html/template"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/words"
)

//go:embed report.html style.css
var assets embed.FS

// Templates returns a new set that defines "style", and "run" for a [Page].
func Templates() *template.Template {
	style, _ := assets.ReadFile("style.css") // it is embedded
	return template.Must(template.New("").Funcs(template.FuncMap{
		"css":     func() template.CSS { return template.CSS(style) },
		"count":   words.Grouped,
		"plural":  words.Plural[int64],
		"moment":  moment,
		"amount":  words.Amount,
		"seconds": Seconds,
	}).ParseFS(assets, "report.html"))
}

// Seconds spells a length of time.
func Seconds(s float64) string {
	switch {
	case s < 1:
		return strconv.FormatFloat(math.Round(s*100)/100, 'f', -1, 64) + " s"
	case s < 60:
		return strconv.FormatFloat(math.Round(s*10)/10, 'f', -1, 64) + " s"
	case s < 3600:
		return strings.TrimSuffix(fmt.Sprintf("%d min %d s", int(s)/60, int(s)%60), " 0 s")
	case s < 48*3600:
		return strings.TrimSuffix(fmt.Sprintf("%d h %d min", int(s)/3600, int(s)%3600/60), " 0 min")
	}
	return fmt.Sprintf("%d days", int(s)/86400)
}

func moment(t time.Time) string { return t.UTC().Format("2 Jan 2006, 15:04:05 UTC") }
