package files

import (
	"context"
	"io"
	"path"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/endpoint"
)

// A spool has a hidden file for each source that has been appended to it, which outlasts the producer's state.
func (s *spool) sourcePath(source uuid.UUID) string {
	return path.Join(s.path, ".spool", source.String()+".source")
}

// Given implements [endpoint.Register].
func (s *spool) Given(ctx context.Context, source uuid.UUID) (endpoint.Portion, error) {
	found, err := s.store.Glob(ctx, s.sourcePath(source))
	if len(found) == 0 {
		return "", err
	}
	object, err := s.store.Open(found[0])
	if err != nil {
		return "", err
	}
	defer object.Close()
	portion, err := io.ReadAll(io.NewSectionReader(content{ctx, object}, 0, object.Size()))
	return endpoint.Portion(portion), err
}

// SetGiven implements [endpoint.Register].
func (s *spool) SetGiven(ctx context.Context, source uuid.UUID, p endpoint.Portion) error {
	return replace(ctx, s.store, s.sourcePath(source), uuid.NewString()[:8], []byte(p))
}
