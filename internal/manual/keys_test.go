package manual

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"

	_ "github.com/sluice/sluice/internal/endpoint/all" // the drivers add settings to a connection
	"github.com/sluice/sluice/internal/job"
)

// A schema is as much of JSON Schema as the reference shows.
type schema struct {
	Description string
	Examples    []string
	Properties  map[string]schema
	AnyOf       []schema
	Definitions map[string]schema
}

// keys returns those of whichever form of the part has any.
func (s schema) keys() map[string]schema {
	for _, form := range s.AnyOf {
		if form.Properties != nil {
			return form.Properties
		}
	}
	return s.Properties
}

// The parts of a job, in the order of the page. File stands for the settings that every kind of file shares.
var parts = []struct{ name, title, intro string }{
	{"Job", "The job", "The keys at the top of the file."},
	{"Connection", "A connection", "Under `connections`. A connection is its location alone, or these keys. One to a file also takes [a file's settings](#a-files-settings)."},
	{"User", "A user", "In the list `users` of a connection."},
	{"Transfer", "A transfer", "Under `transfers`."},
	{"From", "A source", "Under `from`. A bare path is a file. It also takes [a file's settings](#a-files-settings)."},
	{"File", "A file's settings", "[Each format](files.md) takes some of these."},
	{"To", "A destination", "Under `to`. A bare path is a file."},
	{"Reference", "A reference", "Under `fields`, in place of a column or a formula. See [references](references.md)."},
	{"Link", "A link", "Under `link`. See [links](links.md)."},
	{"ValueMap", "A value map", "Under `maps`. A map is its file alone, or these keys and [a file's settings](#a-files-settings). See [value maps](maps.md)."},
	{"Environment", "An environment", "Under `environments`. See [environments](environments.md)."},
	{"View", "A view", "Under `views`. See [views](views.md)."},
	{"Sync", "A sync", "Under `syncs`. See [two-way sync](two-way.md)."},
	{"SyncField", "A field of a sync", "In the list `fields` of a sync. It has a column under the name of each side, and may have these."},
	{"Hub", "The hub", "Under `hub`. See [the connector](connector.md)."},
	{"EDI", "EDI", "Under `edi`. See [partners](partners.md)."},
	{"Party", "Our own id", "Under `us`."},
	{"Partner", "A partner", "Under `partners`."},
	{"Folder", "A partner's folder", "Under `acks`. A bare path is a folder on disk."},
	{"Nest", "Nested rows", "Under `nest`. See [what goes out](partners.md#what-goes-out)."},
}

// topics gives the keys that each page says more about, as key or as Part.key.
var topics = map[string]string{
	"#a-connection": "Job.connections", "#a-transfer": "transfers", "#a-source": "from", "#a-destination": "to", "#a-link": "link",
	"#a-value-map": "maps", "#an-environment": "environments", "#a-view": "views", "#a-sync": "syncs", "#the-hub": "hub",
	"#edi": "edi", "#a-user": "users", "#nested-rows": "From.nest", "#a-field-of-a-sync": "Sync.fields",

	"changes.md#deletes":                   "Transfer.deletes Transfer.max_deletes Transfer.cascade",
	"changes.md#the-mirror":                "mirror",
	"changes.md#watermarks":                "watermark stale_lookups",
	"connector.md#where-formulas-run":      "formulas",
	"dataverse.md#dataverse-as-a-source":   "filter",
	"dataverse.md#files-and-images":        "Reference.file",
	"dataverse.md#pace":                    "batch_size parallel",
	"dataverse.md#plug-ins-and-flows":      "bypass",
	"edifact.md#as-a-source-in-jobs":       "type From.schema From.test lenient",
	"files.md#headers-and-footers":         "header_row names footer_rows",
	"files.md#paths":                       "From.file To.file",
	"files.md#sftp":                        "private_key host_key known_hosts",
	"formulas.md":                          "where",
	"jobs.md#connections":                  "url",
	"jobs.md#keys":                         "Transfer.key newest key_case",
	"jobs.md#modes":                        "mode",
	"jobs.md#saying-things-once":           "include defaults",
	"jobs.md#transfers":                    "Transfer.fields",
	"jobs.md#values":                       "types timezone date_order decimal too_long too_precise choice_separator",
	"live.md#postgresql":                   "max_backlog_mb",
	"odata.md#companies":                   "company",
	"partners.md#what-goes-out":            "partner To.map",
	"proving.md#undo":                      "undo_days",
	"references.md#an-order-and-its-lines": "together",
	"references.md#many-to-many-links":     "relationship",
	"serve.md#alerts":                      "webhook webhook_secret",
	"serve.md#schedules":                   "schedule overdue",
	"spool.md#removing-taken-chunks":       "retention",
	"spool.md#taking-files-once":           "once",
	"spool.md#writing-chunks":              "chunk_rows",
	"sql.md#new-columns":                   "new_columns",
	"sql.md#statistics-and-fragmentation":  "maintain",
	"state.md#whose-it-is":                 "name",
	"two-way.md#deletes":                   "Sync.deletes Sync.max_deletes Sync.cascade",
	"workers.md#shards":                    "shards",
	"xslt.md#in-a-job":                     "From.map",
}

func keyCell(part, key string) string {
	for page, keys := range topics {
		if listed := strings.Fields(keys); slices.Contains(listed, key) || slices.Contains(listed, part+"."+key) {
			return fmt.Sprintf("[`%s`](%s)", key, page)
		}
	}
	return "`" + key + "`"
}

// Most samples are parts of jobs, so only their syntax and their keys can be checked.
func TestSampleJobsHaveNoUnknownKey(t *testing.T) {
	sample := regexp.MustCompile("(?ms)^```yaml\n((?:connections|transfers|syncs|maps|edi|environments|include|defaults|name|schedule):.*?)```")
	checked := 0
	for name, page := range filesMatching(t, `^(docs/.*|README)\.md$`) {
		for _, found := range sample.FindAllStringSubmatch(page, -1) {
			checked++
			if err := yaml.Unmarshal([]byte(found[1]), new(yaml.Node)); err != nil {
				t.Errorf("%s: %v", name, err)
			}
			path := filepath.Join(t.TempDir(), "job.yaml")
			if err := os.WriteFile(path, []byte(found[1]), 0o600); err != nil {
				t.Fatal(err)
			}
			if _, err := job.Load(path, ""); err != nil && strings.Contains(err.Error(), "unknown key") {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
	if checked == 0 {
		t.Error("no page has a sample job")
	}
}

func TestTheReferenceOfKeysIsCurrent(t *testing.T) {
	var root schema
	if err := json.Unmarshal(job.Schema(), &root); err != nil {
		t.Fatal(err)
	}
	unlisted := map[string]map[string]schema{"Job": root.keys(), "File": {}}
	for name, part := range root.Definitions {
		if part.keys() != nil && name != "Defaults" { // it has no keys of its own
			unlisted[name] = part.keys()
		}
	}
	for _, setting := range new(job.FileOptions).Settings() {
		unlisted["File"][setting.Key] = unlisted["From"][setting.Key]
		for _, name := range []string{"Connection", "From", "ValueMap"} {
			delete(unlisted[name], setting.Key)
		}
	}

	var b strings.Builder
	b.WriteString("# Job keys\n\n" + Notice + "\n\nEvery key that a [job file](jobs.md) may have. Follow a key's link to read more.\n")
	for _, part := range parts {
		fmt.Fprintf(&b, "\n## %s\n\n%s\n\n| Key | Meaning |\n|---|---|\n", part.title, part.intro)
		keys := unlisted[part.name]
		for _, key := range slices.Sorted(maps.Keys(keys)) {
			meaning := keys[key].Description
			if values := keys[key].Examples; values != nil {
				meaning += " Values include `" + strings.Join(values, "`, `") + "`."
			}
			fmt.Fprintf(&b, "| %s | %s |\n", keyCell(part.name, key), meaning)
		}
		delete(unlisted, part.name)
	}
	for name := range unlisted {
		t.Errorf("%s is not among the parts", name)
	}
	Current(t, "docs/reference/job-keys.md", b.String())
}
