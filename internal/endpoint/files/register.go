package files

import (
	"context"
	"path"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/endpoint/files/storage"
)

// A spool has a hidden file for each source that has been appended to it, which outlasts the producer's state.
func (s *spool) sourcePath(source uuid.UUID) string {
	return path.Join(s.path, ".spool", source.String()+".source")
}

// Given implements [endpoint.Register].
func (s *spool) Given(ctx context.Context, source uuid.UUID) (endpoint.Portion, error) {
	portion, err := storage.ReadSmall(ctx, s.store, s.sourcePath(source))
	return endpoint.Portion(portion), err
}

// SetGiven implements [endpoint.Register].
func (s *spool) SetGiven(ctx context.Context, source uuid.UUID, p endpoint.Portion) error {
	return storage.Replace(ctx, s.store, s.sourcePath(source), uuid.NewString()[:8], []byte(p))
}
