package state

import (
	"context"
	"database/sql"
	"encoding/json"
	"reflect"
)

// Setting fills v with what the whole state holds under the name, or with its zero value if it holds nothing.
func (s *Store) Setting(ctx context.Context, name string, v any) error {
	return s.read(ctx, func(q querier) error {
		reflect.ValueOf(v).Elem().SetZero()
		var stored []byte
		err := q.QueryRow("SELECT value FROM settings WHERE name = ?1", name).Scan(&stored)
		if err == sql.ErrNoRows {
			return nil
		} else if err != nil {
			return err
		}
		return json.Unmarshal(stored, v)
	})
}

// SetSetting stores v, as JSON, for [Store.Setting].
func (s *Store) SetSetting(ctx context.Context, name string, v any) error {
	encoded, err := json.Marshal(v)
	if err != nil {
		return err
	}
	return s.exec(ctx, "INSERT INTO settings (name, value) VALUES (?1, ?2) ON CONFLICT (name) DO UPDATE SET value = excluded.value", name, string(encoded))
}
