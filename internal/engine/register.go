package engine

import (
	"context"
	"fmt"

	"github.com/google/uuid"

	"github.com/sluice/sluice/internal/endpoint"
	"github.com/sluice/sluice/internal/loads"
)

// A folder of chunks cannot list the rows that it was given. It does remember
// their sources, so that a producer whose state is gone adds none again.

var registerSpace = uuid.MustParse("5d1c6f0e-7c0b-4b53-9f55-726567697331")

// given returns what the destination remembers of a source, or of a file that is taken once.
func (in *intake) given(ctx context.Context, file loads.File, source loads.Content) (endpoint.Portion, error) {
	register := in.Plan.Destination.Features().Register
	if register == nil || !in.appending() || in.Full || in.empty {
		return "", nil
	}
	return register.Given(ctx, in.registeredAs(file, source))
}

func (in *intake) registeredAs(file loads.File, source loads.Content) uuid.UUID {
	if file.Name != "" {
		source = loads.Content{} // a file must be known before it is read
	}
	return uuid.NewSHA1(registerSpace, fmt.Appendf(nil, "%q %q %d %d %s", file.Name, file.Digest, source, in.book.Rules, in.load.Shard))
}

// askRegister reports whether the destination has been given all of a source that the state does not know to have landed.
func (in appendIntake) askRegister(ctx context.Context, arrivals []*arrival) (repeated bool, err error) {
	for _, a := range arrivals {
		if a.load.Stage == loads.Done {
			continue
		}
		given, err := in.given(ctx, a.file.File, a.content)
		switch {
		case err != nil, given == endpoint.All && in.Once == nil:
			return true, err
		case given == endpoint.Some && a.isNew:
			return false, in.stop("part of %s was appended under a state that is gone", a.what()).WithFix("run with --full to add every row of it again")
		}
	}
	return false, nil
}

// tellRegister notes how far the loads have got.
func (in *intake) tellRegister(ctx context.Context, changed []*loads.Load) error {
	register := in.Plan.Destination.Features().Register
	for _, l := range changed {
		if register == nil || !l.Append || l.Forgotten {
			continue
		}
		portion := endpoint.Some
		if l.Stage == loads.Done {
			portion = endpoint.All
		}
		if err := register.SetGiven(ctx, in.registeredAs(l.File, l.Source), portion); err != nil {
			return err
		}
	}
	return nil
}
