package sqlserver

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/endpoint/sqldb/dialect"
)

// The usual thresholds: reorganise from 5%, rebuild above 30%, and leave small indexes be.
const (
	reorganisePercent = 5
	rebuildPercent    = 30
	smallPages        = 1000
)

// fragmentationQuery never passes a null id, which would mean every table.
// Editions 3, 5 and 8 (Enterprise, and those of Azure) can rebuild online.
const fragmentationQuery = `
	SELECT i.name, SUM(s.page_count), CAST(MAX(s.avg_fragmentation_in_percent) AS int),
		CASE WHEN CAST(SERVERPROPERTY('EngineEdition') AS int) IN (3, 5, 8) THEN 1 ELSE 0 END
	FROM sys.dm_db_index_physical_stats(DB_ID(), ISNULL(OBJECT_ID(@p1), 1), NULL, NULL, 'LIMITED') s
		JOIN sys.indexes i ON i.object_id = s.object_id AND i.index_id = s.index_id
	WHERE s.alloc_unit_type_desc = 'IN_ROW_DATA' AND i.type IN (1, 2) GROUP BY i.name ORDER BY 1`

const statisticsQuery = `SELECT name, CAST(no_recompute AS int) FROM sys.stats WHERE object_id = OBJECT_ID(@p1) ORDER BY stats_id`

// refresh returns the statements that update a table's statistics, given the
// rows of statisticsQuery. A plain one would turn automatic updates back on.
func refresh(t *dialect.Table, statistics [][]string) string {
	update := "UPDATE STATISTICS " + t.SQL
	var automatic, manual []string
	for _, row := range statistics {
		if row[1] == "1" {
			manual = append(manual, quote(row[0]))
		} else {
			automatic = append(automatic, quote(row[0]))
		}
	}
	if manual == nil {
		return update
	}
	statements := update + " (" + strings.Join(manual, ", ") + ") WITH NORECOMPUTE"
	if automatic != nil {
		statements += "; " + update + " (" + strings.Join(automatic, ", ") + ")"
	}
	return statements
}

func (c *conn) Maintain(ctx context.Context, t *dialect.Table, repair bool) ([]string, error) {
	statistics, err := dialect.Strings(ctx, c, 2, statisticsQuery, t.SQL)
	if err != nil {
		return nil, err
	}
	notes := []string{"refreshed the statistics of " + t.Name}
	if err := c.batch(ctx, refresh(t, statistics)); denied(ctx, err) {
		notes[0] = "left the statistics of " + t.Name + " to the server: " + err.Error()
	} else if err != nil {
		return nil, err
	}
	indexes, err := dialect.Strings(ctx, c, 4, fragmentationQuery, t.SQL)
	if denied(ctx, err) {
		return append(notes, "the fragmentation of "+t.Name+" is unknown: "+err.Error()), nil
	} else if err != nil {
		return notes, err
	}
	for _, index := range indexes {
		name, pages, percent := index[0], dialect.Number(index[1]), dialect.Number(index[2])
		note := fmt.Sprintf("index %s takes %d pages and is %d%% fragmented", name, pages, percent)
		manual := slices.ContainsFunc(statistics, func(row []string) bool { return row[0] == name && row[1] == "1" })
		statement, done := remedy(t, name, pages, percent, index[3] == "1", manual)
		note, err := dialect.Mend(note, done, statement != "", repair, func() error { return c.batch(ctx, statement) })
		notes = append(notes, note)
		if err != nil {
			return notes, err
		}
	}
	return notes, nil
}

// remedy returns the statement that mends an index without blocking its readers, if it needs one.
func remedy(t *dialect.Table, index string, pages, percent int, rebuildsOnline, manualStatistics bool) (statement, done string) {
	alter := "ALTER INDEX " + quote(index) + " ON " + t.SQL
	switch {
	case pages < smallPages || percent < reorganisePercent:
		return "", ""
	case percent > rebuildPercent && rebuildsOnline && manualStatistics:
		return alter + " REBUILD WITH (ONLINE = ON, STATISTICS_NORECOMPUTE = ON)", "rebuilt it online"
	case percent > rebuildPercent && rebuildsOnline:
		return alter + " REBUILD WITH (ONLINE = ON)", "rebuilt it online"
	}
	return alter + " REORGANIZE", "reorganised it"
}
