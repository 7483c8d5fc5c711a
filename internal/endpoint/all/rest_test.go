package all_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"net/http"
	"reflect"
	"slices"

	"github.com/sluice/sluice/internal/convert"
	"github.com/sluice/sluice/internal/data"
	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/driver"
	"github.com/sluice/sluice/internal/endpoint/endpointtest"
	"github.com/sluice/sluice/internal/fault"
	"github.com/sluice/sluice/internal/job"
	"github.com/sluice/sluice/internal/pace"
)

// This file is a whole endpoint, written against the contracts alone.

func init() { driver.Register(restDriver) }

type restSettings struct {
	APIKey job.Secret `job:"api_key" help:"The key that the service gave out."`
}

var restDriver = driver.Driver{
	Syntax: job.Syntax{
		Name:     "a REST service",
		Schemes:  []string{"rest"},
		Settings: reflect.TypeFor[restSettings](),
		Check: func(check *job.Checker, c *job.Connection) {
			if job.SettingsOf[restSettings](c).APIKey == "" {
				check.Missing(c.Pos, "connection %s needs api_key", c.Name)
			}
		},
	},
	Open: func(_ context.Context, env driver.Env, c *job.Connection) (*driver.Connection, error) {
		client := &restClient{location: string(c.URL), key: job.SettingsOf[restSettings](c).APIKey, transport: env.Transport}
		return &driver.Connection{Store: client}, nil
	},
}

type restClient struct {
	location  string
	key       job.Secret
	transport http.RoundTripper
}

func (c *restClient) call(ctx context.Context, method, id string, body record, reply any) error {
	encoded, err := json.Marshal(body)
	if err != nil {
		return err
	}
	request, err := http.NewRequestWithContext(ctx, method, c.location+"/"+id, bytes.NewReader(encoded))
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", string(c.key))
	response, err := c.transport.RoundTrip(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return &fault.Error{Msg: "the service answered " + response.Status}
	}
	if reply == nil {
		return nil
	}
	return json.NewDecoder(response.Body).Decode(reply)
}

func (c *restClient) list(ctx context.Context) (byID map[string]record, err error) {
	err = c.call(ctx, http.MethodGet, "", nil, &byID)
	return byID, err
}

func (c *restClient) Source(_ context.Context, table, _ string) (endpoint.Source, error) {
	return restSource{restTable{c, table}}, nil
}

func (c *restClient) Destination(_ context.Context, table string) (endpoint.Destination, error) {
	return restTable{c, table}, nil
}

func (*restClient) Features() endpoint.StoreFeatures { return endpoint.StoreFeatures{} }
func (*restClient) Close() error                     { return nil }

type restTable struct {
	client *restClient
	name   string
}

var restSchema = func() (s data.Schema) {
	for _, name := range []string{"new_code", "new_name", "new_quantity", "new_amount", "new_day"} {
		kind, _ := data.ParseType(endpointtest.Types[name])
		s = append(s, data.Field{Name: name, Type: kind})
	}
	return s
}()

// values returns those cells of a record, in their columns' types.
func (r record) values(columns []string) []data.Value {
	row := make([]data.Value, len(columns))
	for i, name := range columns {
		if r[name] != nil {
			converter := convert.New(restSchema[restSchema.Index(name)], convert.Options{DecimalMark: '.'})
			row[i], _ = converter.Convert(data.TextValue(*r[name])) // it was converted on its way in
		}
	}
	return row
}

// recordOf leaves out the cells that are unset.
func recordOf(columns []string, row []data.Value) record {
	r := record{}
	for i, v := range row {
		switch v.Kind() {
		case data.Unset:
		case data.Null:
			r[columns[i]] = nil
		default:
			r[columns[i]] = new(v.String())
		}
	}
	return r
}

// spell is equal for records that are equal in those columns.
func (r record) spell(columns []string) string { return fmt.Sprintf("%q", r.values(columns)) }

func (t restTable) Place() endpoint.Place {
	return endpoint.Place{Store: t.client.location, Table: t.name}
}

func (t restTable) Describe() endpoint.Description {
	modes := []endpoint.Mode{endpoint.Upsert, endpoint.InsertOnly, endpoint.UpdateOnly}
	return endpoint.Description{Place: t.Place(), Schema: restSchema, Modes: modes}
}

func (t restTable) Features() endpoint.Features { return endpoint.Features{Finder: t} }

func (restTable) Propose(wanted data.Schema, _ []int) (data.Schema, error) { return wanted, nil }

func (t restTable) Empty(ctx context.Context) (bool, error) {
	records, err := t.client.list(ctx)
	return len(records) == 0, err
}

func (t restTable) Find(ctx context.Context, by []string, keys *data.Batch, want []string) (endpoint.Matches, error) {
	records, err := t.client.list(ctx)
	byKey := map[string][]record{}
	for _, r := range records {
		byKey[r.spell(by)] = append(byKey[r.spell(by)], r)
	}
	matches := endpoint.Matches{Rows: data.NewBatch(len(want))}
	for i := range keys.Len() {
		for _, r := range byKey[recordOf(by, keys.Row(i, nil)).spell(by)] {
			matches.Rows.Append(data.Origin{}, r.values(want))
			matches.Keys = append(matches.Keys, i)
		}
	}
	return matches, err
}

func (t restTable) Open(_ context.Context, l endpoint.Load) (endpoint.Sink, error) {
	lane := pace.New(pace.Config{Parallel: 1}).Lane(pace.Sizes{Pinned: 1000})
	return &restSink{client: t.client, load: l, key: l.Schema.Project(l.Key).Names(), lane: lane}, nil
}

type restSource struct{ restTable }

func (restSource) Schema() data.Schema               { return restSchema }
func (restSource) Features() endpoint.SourceFeatures { return endpoint.SourceFeatures{} }
func (restSource) Close() error                      { return nil }

func (s restSource) Read(ctx context.Context, scan endpoint.Scan) iter.Seq2[*data.Batch, error] {
	return func(yield func(*data.Batch, error) bool) {
		records, err := s.client.list(ctx)
		b := data.NewBatch(len(scan.Columns))
		for _, id := range slices.Sorted(maps.Keys(records)) {
			b.Append(data.Origin{}, records[id].values(restSchema.Project(scan.Columns).Names()))
		}
		yield(b, err)
	}
}

// A restSink finds a row's id by its key, since only the service can make one.
type restSink struct {
	client *restClient
	load   endpoint.Load
	key    []string
	lane   *pace.Lane
}

func (s *restSink) Route(endpoint.Op) endpoint.Route {
	return endpoint.Route{Bulk: s.lane, MaxBytes: 1 << 20}
}
func (*restSink) Deferred() bool                           { return false }
func (*restSink) Deduper() endpoint.Deduper                { return nil }
func (*restSink) Commit(context.Context) ([]string, error) { return nil, nil }
func (*restSink) Close() error                             { return nil }

func (s *restSink) Write(ctx context.Context, w endpoint.Write) (result endpoint.Result, err error) {
	records, err := s.client.list(ctx)
	ids := map[string]string{}
	for id, r := range records {
		ids[r.spell(s.key)] = id
	}
	columns := s.load.Schema.Names()
	if w.Op == endpoint.Delete {
		columns = s.key
	}
	for i := 0; i < w.Rows.Len() && err == nil; i++ {
		sent := recordOf(columns, w.Rows.Row(i, nil))
		id, exists := ids[sent.spell(s.key)]
		given := slices.Collect(maps.Keys(sent))
		switch {
		case w.Op == endpoint.Delete:
			err = s.client.call(ctx, http.MethodDelete, id, nil, nil)
		case exists && s.load.Mode == endpoint.InsertOnly, !exists && (s.load.Mode == endpoint.UpdateOnly || w.Op == endpoint.Update):
			result.Filtered = append(result.Filtered, i)
		case !exists:
			result.Created++
			err = s.client.call(ctx, http.MethodPost, "", sent, nil)
		case s.isNewer(records[id], sent):
			result.Superseded = append(result.Superseded, i)
		case records[id].spell(given) == sent.spell(given):
			result.Unchanged++
		default:
			result.Updated++
			err = s.client.call(ctx, http.MethodPatch, id, sent, nil)
		}
	}
	return result, err
}

// isNewer ranks by whole numbers alone.
func (s *restSink) isNewer(held, sent record) bool {
	if s.load.Newest < 0 {
		return false
	}
	column := []string{s.load.Schema[s.load.Newest].Name}
	return held.values(column)[0].Int() > sent.values(column)[0].Int()
}
